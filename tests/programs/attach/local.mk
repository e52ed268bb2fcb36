# Programs that are attached to, or stopped for a scan.
scenario_programs += \
	tests/programs/attach/in_handler \
	tests/programs/attach/interruptible \
	tests/programs/attach/transfers
scenario_plugins += tests/programs/attach/fatal_ptrace.so

tests_programs_attach_transfers_CFLAGS = $(AM_CFLAGS) -fexceptions
