scan_sources = \
	lib/scan/address_space.c lib/scan/address_space.h \
	lib/scan/blocks.c lib/scan/blocks.h \
	lib/scan/dead_frames.c lib/scan/dead_frames.h \
	lib/scan/glibc_heap.c lib/scan/glibc_heap.h \
	lib/scan/graph.c lib/scan/graph.h \
	lib/scan/kernel_roots.c lib/scan/kernel_roots.h \
	lib/scan/mapping_kinds.c lib/scan/mapping_kinds.h \
	lib/scan/memory_reader.c lib/scan/memory_reader.h \
	lib/scan/page_states.c lib/scan/page_states.h \
	lib/scan/sbrk_roots.c lib/scan/sbrk_roots.h \
	lib/scan/scan.c lib/scan/scan.h \
	lib/scan/target.h \
	lib/scan/thread_stacks.c lib/scan/thread_stacks.h \
	lib/scan/verdicts.c lib/scan/verdicts.h

noinst_LIBRARIES += libscan.a
libscan_a_SOURCES = $(scan_sources)
