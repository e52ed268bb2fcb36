# What only looks at other processes is not built again.
check_LIBRARIES += tests/unit/scan/libchecked.a
tests_unit_scan_libchecked_a_SOURCES = $(scan_sources)
tests_unit_scan_libchecked_a_CFLAGS = $(unit_cflags)
scan_test_libraries = tests/unit/scan/libchecked.a libprocess.a $(base_test_libraries)

unit_tests += tests/unit/scan/page_states_test
tests_unit_scan_page_states_test_SOURCES = tests/unit/scan/page_states_test.c
tests_unit_scan_page_states_test_CFLAGS = $(unit_cflags)
tests_unit_scan_page_states_test_LDADD = $(scan_test_libraries)

unit_tests += tests/unit/scan/verdicts_test
tests_unit_scan_verdicts_test_SOURCES = tests/unit/scan/verdicts_test.c tests/unit/scan/fake_heaps.h
tests_unit_scan_verdicts_test_CFLAGS = $(unit_cflags)
tests_unit_scan_verdicts_test_LDADD = $(scan_test_libraries)

# It scans a run of itself, and so has no sanitizer.
unit_tests += tests/unit/scan/process_test
tests_unit_scan_process_test_SOURCES = tests/unit/scan/process_test.c tests/unit/scan/fake_heaps.h
tests_unit_scan_process_test_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_scan_process_test_LDADD = libscan.a libprocess.a libbase.a $(CMOCKA_LIBS)
