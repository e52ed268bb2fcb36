unit_tests += tests/unit/snapshot/dominators_test
tests_unit_snapshot_dominators_test_SOURCES = tests/unit/snapshot/dominators_test.c lib/snapshot/holders/dominators.c
tests_unit_snapshot_dominators_test_CFLAGS = $(unit_cflags)
tests_unit_snapshot_dominators_test_LDADD = $(base_test_libraries)
