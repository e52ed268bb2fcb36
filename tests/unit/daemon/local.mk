unit_tests += tests/unit/daemon/rings_test tests/unit/daemon/mappings_test

tests_unit_daemon_rings_test_SOURCES = tests/unit/daemon/rings_test.c daemon/decode/rings.c
tests_unit_daemon_rings_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_rings_test_LDADD = $(base_test_libraries)

tests_unit_daemon_mappings_test_SOURCES = tests/unit/daemon/mappings_test.c daemon/accounts/mappings.c
tests_unit_daemon_mappings_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_mappings_test_LDADD = $(base_test_libraries)

unit_tests += tests/unit/daemon/page_states_test
tests_unit_daemon_page_states_test_SOURCES = tests/unit/daemon/page_states_test.c daemon/inspect/page_states.c \
	daemon/inspect/smaps.c lib/process/maps.c lib/process/proc.c
tests_unit_daemon_page_states_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_page_states_test_LDADD = $(base_test_libraries)

unit_tests += tests/unit/daemon/oom_watch_test
tests_unit_daemon_oom_watch_test_SOURCES = tests/unit/daemon/oom_watch_test.c daemon/inspect/oom_watch.c \
	lib/process/cgroup.c
tests_unit_daemon_oom_watch_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_oom_watch_test_LDADD = $(base_test_libraries)
