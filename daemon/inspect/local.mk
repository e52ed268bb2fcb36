daemon_inspect_sources = \
	daemon/inspect/fragmentation.c \
	daemon/inspect/inspector.c daemon/inspect/inspector.h \
	daemon/inspect/object_types.c \
	daemon/inspect/oom_watch.c daemon/inspect/oom_watch.h \
	daemon/inspect/resident_heaps.c \
	daemon/inspect/resident_log.c daemon/inspect/resident_log.h \
	daemon/inspect/resident_segments.c \
	daemon/inspect/resident_series.h \
	daemon/inspect/rss_sampler.c daemon/inspect/rss_sampler.h \
	daemon/inspect/scan_input.c daemon/inspect/scan_input.h \
	daemon/inspect/scan_rows.c daemon/inspect/scan_rows.h
