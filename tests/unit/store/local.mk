include tests/unit/base/local.mk

check_LIBRARIES += tests/unit/store/libchecked.a
tests_unit_store_libchecked_a_SOURCES = $(store_reader_sources) $(store_writer_sources) $(store_merge_sources) $(store_sql_sources) \
	tests/unit/store/sample.c tests/unit/store/sample.h
tests_unit_store_libchecked_a_CFLAGS = $(unit_cflags) -DBLOCKS_PER_PASS=16
store_test_libraries = tests/unit/store/libchecked.a $(base_test_libraries) $(SQLITE_LIBS) $(ZSTD_LIBS)

unit_tests += tests/unit/store/damage_test tests/unit/store/round_trip_test tests/unit/store/sql_test

tests_unit_store_damage_test_SOURCES = tests/unit/store/damage_test.c
tests_unit_store_damage_test_CFLAGS = $(unit_cflags)
tests_unit_store_damage_test_LDADD = $(store_test_libraries)

tests_unit_store_round_trip_test_SOURCES = tests/unit/store/round_trip_test.c
tests_unit_store_round_trip_test_CFLAGS = $(unit_cflags)
tests_unit_store_round_trip_test_LDADD = $(store_test_libraries)

tests_unit_store_sql_test_SOURCES = tests/unit/store/sql_test.c
tests_unit_store_sql_test_CFLAGS = $(unit_cflags)
tests_unit_store_sql_test_LDADD = $(store_test_libraries)

unit_tests += tests/unit/store/merge_test
tests_unit_store_merge_test_SOURCES = tests/unit/store/merge_test.c
tests_unit_store_merge_test_CFLAGS = $(unit_cflags)
tests_unit_store_merge_test_LDADD = $(store_test_libraries)

unit_tests += tests/unit/store/cap_test
tests_unit_store_cap_test_SOURCES = tests/unit/store/cap_test.c
tests_unit_store_cap_test_CFLAGS = $(unit_cflags)
tests_unit_store_cap_test_LDADD = $(store_test_libraries)

unit_tests += tests/unit/store/block_table_test
tests_unit_store_block_table_test_SOURCES = tests/unit/store/block_table_test.c
tests_unit_store_block_table_test_CFLAGS = $(unit_cflags)
tests_unit_store_block_table_test_LDADD = $(store_test_libraries)
