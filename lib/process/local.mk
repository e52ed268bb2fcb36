noinst_LIBRARIES += libprocess.a
libprocess_a_SOURCES = \
	lib/process/cgroup.c lib/process/cgroup.h \
	lib/process/credentials.c lib/process/credentials.h \
	lib/process/files.c lib/process/files.h \
	lib/process/installation.c lib/process/installation.h \
	lib/process/maps.c lib/process/maps.h \
	lib/process/memory_budget.c lib/process/memory_budget.h \
	lib/process/output_path.c lib/process/output_path.h \
	lib/process/proc.c lib/process/proc.h \
	lib/process/program.c lib/process/program.h \
	lib/process/request.c lib/process/request.h \
	lib/process/snapshot_request.c lib/process/snapshot_request.h \
	lib/process/spare_descriptors.h \
	lib/process/timebase.c lib/process/timebase.h \
	lib/process/watch.c lib/process/watch.h
libprocess_a_CPPFLAGS = $(AM_CPPFLAGS) -DINSTALLED_BINDIR='"$(bindir)"' -DINSTALLED_LIBDIR='"$(libdir)"'
