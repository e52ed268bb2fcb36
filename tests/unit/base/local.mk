check_LIBRARIES += tests/unit/base/libchecked.a
tests_unit_base_libchecked_a_SOURCES = $(base_sources) tests/unit/base/unit.h
tests_unit_base_libchecked_a_CFLAGS = $(unit_cflags)
base_test_libraries = tests/unit/base/libchecked.a $(CMOCKA_LIBS)

unit_tests += tests/unit/base/containers_test tests/unit/base/secrets_test tests/unit/base/terminal_test \
	tests/unit/base/units_test

tests_unit_base_containers_test_SOURCES = tests/unit/base/containers_test.c
tests_unit_base_containers_test_CFLAGS = $(unit_cflags)
tests_unit_base_containers_test_LDADD = $(base_test_libraries)

tests_unit_base_secrets_test_SOURCES = tests/unit/base/secrets_test.c
tests_unit_base_secrets_test_CFLAGS = $(unit_cflags)
tests_unit_base_secrets_test_LDADD = $(base_test_libraries)

tests_unit_base_terminal_test_SOURCES = tests/unit/base/terminal_test.c
tests_unit_base_terminal_test_CFLAGS = $(unit_cflags)
tests_unit_base_terminal_test_LDADD = $(base_test_libraries)

tests_unit_base_units_test_SOURCES = tests/unit/base/units_test.c
tests_unit_base_units_test_CFLAGS = $(unit_cflags)
tests_unit_base_units_test_LDADD = $(base_test_libraries)

unit_tests += tests/unit/base/source_text_test
tests_unit_base_source_text_test_SOURCES = tests/unit/base/source_text_test.c
tests_unit_base_source_text_test_CFLAGS = $(unit_cflags)
tests_unit_base_source_text_test_LDADD = $(base_test_libraries)
