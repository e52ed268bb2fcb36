# Programs that a careless tracer would harm.
scenario_programs += \
	tests/programs/guest/busy_at_exit
