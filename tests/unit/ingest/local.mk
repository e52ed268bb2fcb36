unit_tests += tests/unit/ingest/lanes_test tests/unit/ingest/mappings_test

tests_unit_ingest_lanes_test_SOURCES = tests/unit/ingest/lanes_test.c daemon/ingest/lanes.c
tests_unit_ingest_lanes_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_lanes_test_LDADD = $(base_test_libraries)

tests_unit_ingest_mappings_test_SOURCES = tests/unit/ingest/mappings_test.c daemon/ingest/mappings.c
tests_unit_ingest_mappings_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_mappings_test_LDADD = $(base_test_libraries)

unit_tests += tests/unit/ingest/page_states_test
tests_unit_ingest_page_states_test_SOURCES = tests/unit/ingest/page_states_test.c daemon/inspect/page_states.c \
	daemon/inspect/smaps.c lib/process/maps.c lib/process/proc.c
tests_unit_ingest_page_states_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_page_states_test_LDADD = $(base_test_libraries)

unit_tests += tests/unit/ingest/oom_watch_test
tests_unit_ingest_oom_watch_test_SOURCES = tests/unit/ingest/oom_watch_test.c daemon/inspect/oom_watch.c \
	lib/process/cgroup.c
tests_unit_ingest_oom_watch_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_oom_watch_test_LDADD = $(base_test_libraries)
