unit_tests += tests/unit/snapshot/dominators_test
tests_unit_snapshot_dominators_test_SOURCES = tests/unit/snapshot/dominators_test.c lib/snapshot/holders/dominators.c
tests_unit_snapshot_dominators_test_CFLAGS = $(unit_cflags)
tests_unit_snapshot_dominators_test_LDADD = $(base_test_libraries)

check_LIBRARIES += tests/unit/snapshot/libsource.a
tests_unit_snapshot_libsource_a_SOURCES = $(memory_source_sources) lib/elf/code_image.c
tests_unit_snapshot_libsource_a_CFLAGS = $(unit_cflags)
memory_source_test_libraries = tests/unit/snapshot/libsource.a tests/unit/scan/libchecked.a libinject.a libhooks.a libelfnames.a \
	libprocess.a $(base_test_libraries) $(inject_libraries) $(ZYDIS_LIBS) $(DW_LIBS)

unit_tests += tests/unit/snapshot/source_test
tests_unit_snapshot_source_test_SOURCES = tests/unit/snapshot/source_test.c
tests_unit_snapshot_source_test_CFLAGS = $(unit_cflags)
tests_unit_snapshot_source_test_LDADD = $(memory_source_test_libraries)

unit_tests += tests/unit/snapshot/heap_map_test
tests_unit_snapshot_heap_map_test_SOURCES = tests/unit/snapshot/heap_map_test.c lib/snapshot/heap_map.c
tests_unit_snapshot_heap_map_test_CFLAGS = $(unit_cflags)
tests_unit_snapshot_heap_map_test_LDADD = $(base_test_libraries)
