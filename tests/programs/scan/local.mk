# Programs that keep or lose blocks in unusual places.
scenario_programs += \
	tests/programs/scan/dead_stacks \
	tests/programs/scan/main_ends_first \
	tests/programs/scan/odd_roots \
	tests/programs/scan/stale_heap \
	tests/programs/scan/thread_per_request

scenario_plugins += tests/programs/scan/no_pagemap.so

EXTRA_DIST += tests/programs/scan/traces.h
