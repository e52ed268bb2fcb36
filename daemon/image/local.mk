daemon_image_sources = \
	daemon/image/image.c daemon/image/image.h \
	daemon/image/pipeline.c daemon/image/pipeline.h \
	daemon/image/quota.c daemon/image/quota.h
