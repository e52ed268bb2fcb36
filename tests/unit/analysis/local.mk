check_LIBRARIES += tests/unit/analysis/libchecked.a
tests_unit_analysis_libchecked_a_SOURCES = $(analysis_sources)
tests_unit_analysis_libchecked_a_CFLAGS = $(unit_cflags)
$(tests_unit_analysis_libchecked_a_OBJECTS): $(analysis_data)
analysis_test_libraries = tests/unit/analysis/libchecked.a $(store_test_libraries) -lm

unit_tests += tests/unit/analysis/groups_test tests/unit/analysis/names_test tests/unit/analysis/trend_test

tests_unit_analysis_groups_test_SOURCES = tests/unit/analysis/groups_test.c
tests_unit_analysis_groups_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_groups_test_LDADD = $(analysis_test_libraries)

tests_unit_analysis_names_test_SOURCES = tests/unit/analysis/names_test.c
tests_unit_analysis_names_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_names_test_LDADD = $(analysis_test_libraries)

tests_unit_analysis_trend_test_SOURCES = tests/unit/analysis/trend_test.c
tests_unit_analysis_trend_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_trend_test_LDADD = $(analysis_test_libraries)

unit_tests += tests/unit/analysis/attribution_test
tests_unit_analysis_attribution_test_SOURCES = tests/unit/analysis/attribution_test.c
tests_unit_analysis_attribution_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_attribution_test_LDADD = $(analysis_test_libraries)

unit_tests += tests/unit/analysis/resident_test
tests_unit_analysis_resident_test_SOURCES = tests/unit/analysis/resident_test.c
tests_unit_analysis_resident_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_resident_test_LDADD = $(analysis_test_libraries)

unit_tests += tests/unit/analysis/snapshots_test
tests_unit_analysis_snapshots_test_SOURCES = tests/unit/analysis/snapshots_test.c
tests_unit_analysis_snapshots_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_snapshots_test_LDADD = $(analysis_test_libraries)

unit_tests += tests/unit/analysis/holder_shares_test
tests_unit_analysis_holder_shares_test_SOURCES = tests/unit/analysis/holder_shares_test.c
tests_unit_analysis_holder_shares_test_CFLAGS = $(unit_cflags)
tests_unit_analysis_holder_shares_test_LDADD = $(analysis_test_libraries)
