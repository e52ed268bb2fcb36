wire_sources = \
	lib/wire/aarch64/cpu.h lib/wire/clock.h lib/wire/cpu.h lib/wire/frame_index.h lib/wire/futex.h lib/wire/guard.h \
	lib/wire/injection.h lib/wire/message.h lib/wire/parse.h lib/wire/patch.h lib/wire/protocol.h lib/wire/rank.h \
	lib/wire/records.h lib/wire/region.h lib/wire/seccomp_filter.h lib/wire/system_call.h \
	lib/wire/unwind_accessors.h lib/wire/x86_64/cpu.h

tracer_common_sources = \
	lib/tracer/aarch64/cpu.h lib/tracer/call.h lib/tracer/cpu.h lib/tracer/entry/exports_memory.c \
	lib/tracer/entry/exports_process.c lib/tracer/entry/exports_system.c lib/tracer/entry/other_tools.c \
	lib/tracer/entry/other_tools.h lib/tracer/entry/preload.c lib/tracer/entry/preload.h \
	lib/tracer/entry/startup.c lib/tracer/entry/startup.h lib/tracer/hooks/debug_allocator.c \
	lib/tracer/hooks/debug_allocator.h lib/tracer/hooks/event.c lib/tracer/hooks/event.h \
	lib/tracer/hooks/failures.c lib/tracer/hooks/failures.h lib/tracer/hooks/hook.c lib/tracer/hooks/hook.h \
	lib/tracer/hooks/hook_body.c lib/tracer/hooks/hook_body.h lib/tracer/hooks/jemalloc_statistics.c \
	lib/tracer/hooks/jemalloc_statistics.h lib/tracer/hooks/loader_watch.c lib/tracer/hooks/loader_watch.h \
	lib/tracer/hooks/public_api.c lib/tracer/hooks/public_api.h lib/tracer/lifecycle/forks.c \
	lib/tracer/lifecycle/forks.h lib/tracer/lifecycle/session_control.c lib/tracer/lifecycle/session_control.h \
	lib/tracer/lifecycle/thread_parking.c lib/tracer/lifecycle/thread_parking.h lib/tracer/lifecycle/thread_pool.c \
	lib/tracer/lifecycle/thread_pool.h lib/tracer/memtrack.h lib/tracer/modules/allocator_code.c \
	lib/tracer/modules/allocator_code.h lib/tracer/modules/module_headers.c lib/tracer/modules/module_headers.h \
	lib/tracer/modules/module_list.c lib/tracer/modules/module_list.h lib/tracer/modules/real_functions.c \
	lib/tracer/modules/real_functions.h lib/tracer/patch/patched_function.h lib/tracer/patch/patches.h \
	lib/tracer/process/inheritance.c lib/tracer/process/inheritance.h lib/tracer/process/launch.c \
	lib/tracer/process/launch.h lib/tracer/process/memory_lock.c lib/tracer/process/memory_lock.h \
	lib/tracer/process/process_exit.c lib/tracer/process/process_exit.h lib/tracer/process/sandbox_entry.c \
	lib/tracer/process/sandbox_entry.h lib/tracer/process/watched_call.c lib/tracer/process/watched_call.h \
	lib/tracer/python.h lib/tracer/record/heaps.c lib/tracer/record/heaps.h lib/tracer/record/record.c \
	lib/tracer/record/record.h lib/tracer/record/sampler.c lib/tracer/record/sampler.h lib/tracer/record/stamp.c \
	lib/tracer/record/stamp.h lib/tracer/record/thread.c lib/tracer/record/thread.h lib/tracer/session.c \
	lib/tracer/session.h lib/tracer/system/compiler.h lib/tracer/system/fork_gate.c lib/tracer/system/fork_gate.h \
	lib/tracer/system/installed_filters.c lib/tracer/system/installed_filters.h lib/tracer/system/libc.c \
	lib/tracer/system/libc.h lib/tracer/system/libc_call.h lib/tracer/system/line_reader.c \
	lib/tracer/system/line_reader.h lib/tracer/system/loader_lock.c lib/tracer/system/loader_lock.h \
	lib/tracer/system/lock.c lib/tracer/system/lock.h lib/tracer/system/signals.c lib/tracer/system/signals.h \
	lib/tracer/system/strings.c lib/tracer/system/strings.h lib/tracer/system/symbols.c \
	lib/tracer/system/symbols.h lib/tracer/system/system.c lib/tracer/system/system.h lib/tracer/system/tasks.c \
	lib/tracer/system/tasks.h lib/tracer/system/wiped_page.h lib/tracer/transport/connection.c \
	lib/tracer/transport/connection.h lib/tracer/transport/kept_socket.c lib/tracer/transport/kept_socket.h \
	lib/tracer/transport/region_map.c lib/tracer/transport/region_map.h lib/tracer/transport/stream.c \
	lib/tracer/transport/stream.h lib/tracer/transport/transport.c lib/tracer/transport/transport.h \
	lib/tracer/unwind/plain_libunwind.c lib/tracer/unwind/plain_libunwind.h lib/tracer/unwind/unwinder.h \
	lib/tracer/x86_64/cpu.h lib/tracer/x86_64/frames.h lib/tracer/x86_64/patch_entry.h

include lib/tracer/python/local.mk

tracer_fast_unwind_sources = $(tracer_python_sources) \
	lib/tracer/unwind/fast_unwinder.c lib/tracer/unwind/frame_entry.c lib/tracer/unwind/frame_entry.h \
	lib/tracer/unwind/frame_rule.c lib/tracer/unwind/frame_rule.h lib/tracer/unwind/general_walk.c \
	lib/tracer/unwind/general_walk.h lib/tracer/unwind/kept_stack.h lib/tracer/unwind/private_library.c \
	lib/tracer/unwind/private_library.h lib/tracer/unwind/private_libunwind.c \
	lib/tracer/unwind/private_libunwind.h lib/tracer/unwind/rule_cache.c lib/tracer/unwind/rule_cache.h

tracer_patch_sources = \
	lib/tracer/entry/patched_call.c lib/tracer/hooks/bulk_free.c lib/tracer/hooks/bulk_free.h \
	lib/tracer/patch/code_page.c lib/tracer/patch/code_page.h lib/tracer/patch/patches.c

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
if FAST_UNWIND
libmemtrack_so_SOURCES += $(tracer_fast_unwind_sources)
else
libmemtrack_so_SOURCES += lib/tracer/entry/exports_start_main.c lib/tracer/portable/python.c \
	lib/tracer/unwind/plain_unwinder.c
endif
if PATCHES
libmemtrack_so_SOURCES += $(tracer_patch_sources)
else
libmemtrack_so_SOURCES += lib/tracer/patch/no_patches.c
endif
if PTRACE
libmemtrack_so_SOURCES += lib/tracer/entry/injection.c
endif
if X86_64_FEATURES
libmemtrack_so_LDFLAGS += -Wl,--version-script=$(srcdir)/lib/tracer/x86_64/versions.map
if FAST_UNWIND
libmemtrack_so_SOURCES += lib/tracer/x86_64/frames.c
endif
if PATCHES
libmemtrack_so_SOURCES += lib/tracer/x86_64/patch_entry.c
endif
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
