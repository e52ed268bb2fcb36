wire_sources = lib/wire/clock.h lib/wire/futex.h lib/wire/guard.h lib/wire/injection.h lib/wire/message.h \
	lib/wire/patch.h lib/wire/protocol.h lib/wire/rank.h lib/wire/records.h lib/wire/region.h \
	lib/wire/seccomp_filter.h lib/wire/system_call.h

tracer_common_sources = \
	lib/tracer/allocator_code.c lib/tracer/allocator_code.h \
	lib/tracer/call.h \
	lib/tracer/connection.c lib/tracer/connection.h \
	lib/tracer/ending.c lib/tracer/ending.h \
	lib/tracer/exports_memory.c \
	lib/tracer/exports_process.c \
	lib/tracer/exports_system.c \
	lib/tracer/filters.c lib/tracer/filters.h \
	lib/tracer/fork_gate.c lib/tracer/fork_gate.h \
	lib/tracer/forks.c lib/tracer/forks.h \
	lib/tracer/guard.c lib/tracer/guard.h \
	lib/tracer/heaps.c lib/tracer/heaps.h \
	lib/tracer/hook.c lib/tracer/hook.h \
	lib/tracer/inheritance.c lib/tracer/inheritance.h \
	lib/tracer/interface.c lib/tracer/interface.h \
	lib/tracer/kept_socket.c lib/tracer/kept_socket.h \
	lib/tracer/launch.c lib/tracer/launch.h \
	lib/tracer/launch_target.c lib/tracer/launch_target.h \
	lib/tracer/libc.c lib/tracer/libc.h \
	lib/tracer/lines.c lib/tracer/lines.h \
	lib/tracer/loader_lock.c lib/tracer/loader_lock.h \
	lib/tracer/lock.c lib/tracer/lock.h \
	lib/tracer/mapping_call.c lib/tracer/mapping_call.h \
	lib/tracer/memtrack.h \
	lib/tracer/memory_lock.c lib/tracer/memory_lock.h \
	lib/tracer/module.c lib/tracer/module.h \
	lib/tracer/modules.c lib/tracer/modules.h \
	lib/tracer/next.c lib/tracer/next.h \
	lib/tracer/other_tools.c lib/tracer/other_tools.h \
	lib/tracer/parking.c lib/tracer/parking.h \
	lib/tracer/patches.h \
	lib/tracer/preload.c lib/tracer/preload.h \
	lib/tracer/python.h \
	lib/tracer/record.c lib/tracer/record.h \
	lib/tracer/region_map.c lib/tracer/region_map.h \
	lib/tracer/sampler.c lib/tracer/sampler.h \
	lib/tracer/reference.c lib/tracer/reference.h \
	lib/tracer/sandbox.c lib/tracer/sandbox.h \
	lib/tracer/segment.c lib/tracer/segment.h \
	lib/tracer/session.c lib/tracer/session.h \
	lib/tracer/shortage.c lib/tracer/shortage.h \
	lib/tracer/signals.c lib/tracer/signals.h \
	lib/tracer/stamp.c lib/tracer/stamp.h \
	lib/tracer/statistics.c lib/tracer/statistics.h \
	lib/tracer/stream.c lib/tracer/stream.h \
	lib/tracer/strings.c lib/tracer/strings.h \
	lib/tracer/symbols.c lib/tracer/symbols.h \
	lib/tracer/system.c lib/tracer/system.h \
	lib/tracer/tasks.c lib/tracer/tasks.h \
	lib/tracer/thread.c lib/tracer/thread.h \
	lib/tracer/transport.c lib/tracer/transport.h \
	lib/tracer/unwind.h \
	lib/tracer/watched_call.c lib/tracer/watched_call.h \
	lib/tracer/wiped_page.c lib/tracer/wiped_page.h

tracer_portable_sources = lib/tracer/portable/patches.c lib/tracer/portable/python.c \
	lib/tracer/portable/start_main.c lib/tracer/portable/unwind.c

include lib/tracer/python/local.mk

tracer_tuned_sources = $(tracer_python_sources) \
	lib/tracer/x86_64/bulk_free.c lib/tracer/x86_64/bulk_free.h \
	lib/tracer/x86_64/code_page.c lib/tracer/x86_64/code_page.h \
	lib/tracer/x86_64/frame_entry.c lib/tracer/x86_64/frame_entry.h \
	lib/tracer/x86_64/frame_rule.c lib/tracer/x86_64/frame_rule.h \
	lib/tracer/x86_64/general_walk.c lib/tracer/x86_64/general_walk.h \
	lib/tracer/x86_64/injection.c \
	lib/tracer/x86_64/kept_stack.h \
	lib/tracer/x86_64/libunwind.c lib/tracer/x86_64/libunwind.h \
	lib/tracer/x86_64/own_stack.c lib/tracer/x86_64/own_stack.h \
	lib/tracer/x86_64/patched_call.c lib/tracer/x86_64/patched_call.h \
	lib/tracer/x86_64/patches.c \
	lib/tracer/x86_64/private_library.c lib/tracer/x86_64/private_library.h \
	lib/tracer/x86_64/readable.c lib/tracer/x86_64/readable.h \
	lib/tracer/x86_64/rules.c lib/tracer/x86_64/rules.h \
	lib/tracer/x86_64/saved_call.c lib/tracer/x86_64/saved_call.h \
	lib/tracer/x86_64/self_check.c lib/tracer/x86_64/self_check.h \
	lib/tracer/x86_64/unwind.c

# The tracer links only libc. -z now keeps the lazy binder off small stacks, and -z nodelete keeps hooks mapped.
# _FORTIFY_SOURCE would bring back libc's string functions; see strings.h.
tracer_cflags = -std=gnu11 $(WARNING_FLAGS) -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -fno-plt \
	-Wp,-U_FORTIFY_SOURCE -DIN_TRACER
tracer_ldflags = -shared -pthread -Wl,-soname,libmemtrack.so -Wl,--as-needed \
	-Wl,-z,defs -Wl,-z,now -Wl,-z,relro -Wl,-z,nodelete -Wl,-z,initfirst -Wl,-z,noexecstack

sharedexec_PROGRAMS += libmemtrack.so
libmemtrack_so_SOURCES = $(wire_sources) $(tracer_common_sources)
libmemtrack_so_LDFLAGS = $(tracer_ldflags)
EXTRA_DIST += lib/tracer/x86_64/versions.map
if TUNED
libmemtrack_so_SOURCES += $(tracer_tuned_sources)
libmemtrack_so_LDFLAGS += -Wl,--version-script=$(srcdir)/lib/tracer/x86_64/versions.map
else
libmemtrack_so_SOURCES += $(tracer_portable_sources)
endif
libmemtrack_so_CFLAGS = $(tracer_cflags)
libmemtrack_so_LDADD = -ldl

include_HEADERS = lib/tracer/memtrack.h
pkgconfigdir = $(libdir)/pkgconfig
nodist_pkgconfig_DATA = memtrack.pc
EXTRA_DIST += lib/tracer/memtrack.pc.in
CLEANFILES += memtrack.pc
memtrack.pc: lib/tracer/memtrack.pc.in Makefile
	$(AM_V_GEN)sed -e 's|@includedir[@]|$(includedir)|' -e 's|@VERSION[@]|$(VERSION)|' $< >$@
