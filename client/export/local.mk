memtrack_SOURCES += \
	client/export/calls.c client/export/calls.h \
	client/export/folded.c \
	client/export/job.c client/export/job.h \
	client/export/output.c client/export/output.h \
	client/export/profile.c client/export/profile.h
