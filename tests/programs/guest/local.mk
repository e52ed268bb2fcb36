# Programs that a careless tracer would harm.
scenario_programs += \
	tests/programs/guest/busy_at_exit \
	tests/programs/guest/fork_storm \
	tests/programs/guest/stack_use \
	tests/programs/guest/stalled_fork
tests_programs_guest_stack_use_LDFLAGS = -Wl,-z,now
