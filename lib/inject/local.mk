noinst_LIBRARIES += libinject.a
libinject_a_SOURCES = lib/inject/hold.h lib/inject/injector.h lib/wire/x86_64/stub.h
if PTRACE
libinject_a_SOURCES += \
	lib/inject/x86_64/backtrace.c lib/inject/x86_64/backtrace.h \
	lib/inject/x86_64/borrow.c lib/inject/x86_64/borrow.h \
	lib/inject/x86_64/delivery.c lib/inject/x86_64/delivery.h \
	lib/inject/x86_64/hold.c \
	lib/inject/x86_64/holder.c lib/inject/x86_64/holder.h \
	lib/inject/x86_64/injector.c \
	lib/inject/x86_64/jumps.c lib/inject/x86_64/jumps.h \
	lib/inject/x86_64/loan.c lib/inject/x86_64/loan.h \
	lib/inject/x86_64/obstacles.c lib/inject/x86_64/obstacles.h \
	lib/inject/x86_64/safe_moment.c lib/inject/x86_64/safe_moment.h \
	lib/inject/x86_64/safe_stack.c lib/inject/x86_64/safe_stack.h \
	lib/inject/x86_64/seccomp.c lib/inject/x86_64/seccomp.h \
	lib/inject/x86_64/stub.c lib/inject/x86_64/stub.h \
	lib/inject/x86_64/target.c lib/inject/x86_64/target.h \
	lib/inject/x86_64/tracee.c lib/inject/x86_64/tracee.h \
	lib/inject/x86_64/transfer.c lib/inject/x86_64/transfer.h \
	lib/inject/x86_64/watchdog.c lib/inject/x86_64/watchdog.h \
	lib/inject/x86_64/world.c lib/inject/x86_64/world.h
inject_libraries = $(UNWIND_LIBS) -lrt
else
libinject_a_SOURCES += lib/inject/portable/hold.c lib/inject/portable/injector.c
endif
