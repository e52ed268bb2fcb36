# What only looks at other processes is not built again.
check_LIBRARIES += tests/unit/scan/libchecked.a
tests_unit_scan_libchecked_a_SOURCES = $(scan_sources)
tests_unit_scan_libchecked_a_CFLAGS = $(unit_cflags)
scan_test_libraries = tests/unit/scan/libchecked.a libprocess.a $(base_test_libraries)

unit_tests += tests/unit/scan/page_states_test
tests_unit_scan_page_states_test_SOURCES = tests/unit/scan/page_states_test.c
tests_unit_scan_page_states_test_CFLAGS = $(unit_cflags)
tests_unit_scan_page_states_test_LDADD = $(scan_test_libraries)
