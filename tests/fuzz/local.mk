# Under make check, a seeded driver runs each target. scripts/fuzz links libFuzzer in its place.
fuzz_targets = tests/fuzz/hook_specs tests/fuzz/packed_blobs tests/fuzz/suppressions tests/fuzz/wire_records
fuzz_targets += tests/fuzz/heap_snapshot
check_PROGRAMS += $(fuzz_targets)
TESTS += $(fuzz_targets)

# libFuzzer is linked first, and so its main keeps the one in this archive out.
check_LIBRARIES += tests/fuzz/libfuzz.a
tests_fuzz_libfuzz_a_SOURCES = tests/fuzz/fuzz.h tests/fuzz/input.c tests/fuzz/reading.c tests/fuzz/seeded.c
tests_fuzz_libfuzz_a_CFLAGS = $(unit_cflags)
fuzz_libraries = tests/fuzz/libfuzz.a $(analysis_test_libraries)

tests_fuzz_heap_snapshot_SOURCES = tests/fuzz/heap_snapshot.c $(snapshot_sources)
tests_fuzz_heap_snapshot_CFLAGS = $(unit_cflags)
tests_fuzz_heap_snapshot_LDADD = tests/fuzz/libfuzz.a $(daemon_test_libraries)
EXTRA_tests_fuzz_heap_snapshot_DEPENDENCIES = tests/programs/native/known_chunks tests/programs/native/libpredictor.so

tests_fuzz_hook_specs_SOURCES = tests/fuzz/hook_specs.c lib/hooks/rules.c lib/hooks/signature.c
tests_fuzz_hook_specs_CFLAGS = $(unit_cflags)
tests_fuzz_hook_specs_LDADD = $(fuzz_libraries)
$(tests_fuzz_hook_specs_OBJECTS): data/allocators.txt

tests_fuzz_packed_blobs_CFLAGS = $(unit_cflags)
tests_fuzz_packed_blobs_LDADD = $(fuzz_libraries)

tests_fuzz_suppressions_CFLAGS = $(unit_cflags)
tests_fuzz_suppressions_LDADD = $(fuzz_libraries)

tests_fuzz_wire_records_CFLAGS = $(unit_cflags)
tests_fuzz_wire_records_LDADD = tests/fuzz/libfuzz.a $(daemon_test_libraries)

fuzz_targets += tests/fuzz/core_files
tests_fuzz_core_files_CFLAGS = $(unit_cflags)
tests_fuzz_core_files_LDADD = tests/fuzz/libfuzz.a $(memory_source_test_libraries)
