unit_tests += tests/unit/client/json_test
tests_unit_client_json_test_SOURCES = tests/unit/client/json_test.c client/output/json.c
tests_unit_client_json_test_CFLAGS = $(unit_cflags)
tests_unit_client_json_test_LDADD = $(base_test_libraries) -lm
