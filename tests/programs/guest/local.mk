# Programs that a careless tracer would harm.
scenario_programs += \
	tests/programs/guest/busy_at_exit \
	tests/programs/guest/fork_in_iteration \
	tests/programs/guest/fork_storm \
	tests/programs/guest/locked_memory \
	tests/programs/guest/own_sandbox \
	tests/programs/guest/replaces_libc \
	tests/programs/guest/stack_use \
	tests/programs/guest/stalled_fork
EXTRA_DIST += tests/programs/guest/growing_heap.cc tests/programs/guest/sanitized.c

# The lazy binder makes system calls, and needs much stack.
tests_programs_guest_busy_at_exit_LDFLAGS = -Wl,-z,now
tests_programs_guest_own_sandbox_LDFLAGS = -Wl,-z,now
tests_programs_guest_stack_use_LDFLAGS = -Wl,-z,now
tests_programs_guest_replaces_libc_LDFLAGS = -rdynamic
