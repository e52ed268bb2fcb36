noinst_LIBRARIES += libinject.a
libinject_a_SOURCES = lib/inject/hold.h lib/inject/injector.h lib/inject/preflight.h lib/wire/x86_64/stub.h
libinject_a_SOURCES += lib/inject/access.c lib/inject/access.h
if PTRACE
libinject_a_SOURCES += \
	lib/inject/backtrace.c lib/inject/backtrace.h \
	lib/inject/borrowed_thread.c lib/inject/borrowed_thread.h \
	lib/inject/hold.c \
	lib/inject/injector.c \
	lib/inject/jumps.c lib/inject/jumps.h \
	lib/inject/partial_io.c lib/inject/partial_io.h \
	lib/inject/preflight.c \
	lib/inject/remote_library.c lib/inject/remote_library.h \
	lib/inject/safe_point.c lib/inject/safe_point.h \
	lib/inject/stopped_threads.c lib/inject/stopped_threads.h \
	lib/inject/stub.c lib/inject/stub.h \
	lib/inject/target.c lib/inject/target.h \
	lib/inject/thread_search.c lib/inject/thread_search.h \
	lib/inject/tracee.c lib/inject/tracee.h \
	lib/inject/watchdog.c lib/inject/watchdog.h \
	lib/inject/x86_64/registers.c lib/inject/registers.h
inject_libraries = $(UNWIND_LIBS) -lrt
else
libinject_a_SOURCES += lib/inject/portable/unsupported.c
endif
