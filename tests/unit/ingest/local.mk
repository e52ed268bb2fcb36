unit_tests += tests/unit/ingest/lanes_test tests/unit/ingest/mappings_test

tests_unit_ingest_lanes_test_SOURCES = tests/unit/ingest/lanes_test.c daemon/ingest/lanes.c
tests_unit_ingest_lanes_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_lanes_test_LDADD = $(base_test_libraries)

tests_unit_ingest_mappings_test_SOURCES = tests/unit/ingest/mappings_test.c daemon/ingest/mappings.c
tests_unit_ingest_mappings_test_CFLAGS = $(unit_cflags)
tests_unit_ingest_mappings_test_LDADD = $(base_test_libraries)
