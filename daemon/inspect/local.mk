daemon_inspect_sources = \
	daemon/inspect/areas.c daemon/inspect/areas.h \
	daemon/inspect/dead_frames.c daemon/inspect/dead_frames.h \
	daemon/inspect/glibc_heap.c daemon/inspect/glibc_heap.h \
	daemon/inspect/graph.c daemon/inspect/graph.h \
	daemon/inspect/high_water.c daemon/inspect/high_water.h \
	daemon/inspect/inspected.h \
	daemon/inspect/inspector.c daemon/inspect/inspector.h \
	daemon/inspect/kernel_roots.c daemon/inspect/kernel_roots.h \
	daemon/inspect/memory_window.c daemon/inspect/memory_window.h \
	daemon/inspect/object_types.c daemon/inspect/object_types.h \
	daemon/inspect/oom_watch.c daemon/inspect/oom_watch.h \
	daemon/inspect/own_break.c daemon/inspect/own_break.h \
	daemon/inspect/page_states.c daemon/inspect/page_states.h \
	daemon/inspect/pins.c daemon/inspect/pins.h \
	daemon/inspect/residency.c daemon/inspect/residency.h \
	daemon/inspect/resident_heaps.c daemon/inspect/resident_heaps.h \
	daemon/inspect/resident_log.c daemon/inspect/resident_log.h \
	daemon/inspect/resident_segments.c daemon/inspect/resident_segments.h \
	daemon/inspect/sharing.c daemon/inspect/sharing.h \
	daemon/inspect/smaps.c daemon/inspect/smaps.h \
	daemon/inspect/sorted_blocks.c daemon/inspect/sorted_blocks.h \
	daemon/inspect/sweep.c daemon/inspect/sweep.h \
	daemon/inspect/thread_stacks.c daemon/inspect/thread_stacks.h \
	daemon/inspect/verdicts.c daemon/inspect/verdicts.h
