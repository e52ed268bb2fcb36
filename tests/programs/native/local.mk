# Native programs whose blocks, classes and variables a snapshot must find.
scenario_programs += \
	tests/programs/native/known_chunks \
	tests/programs/native/known_chunks_static

scenario_plugins += \
	tests/programs/native/libpredictor.so \
	tests/programs/native/libpredictor_no_rtti.so \
	tests/programs/native/libpredictor_stripped.so

tests_programs_native_known_chunks_LDFLAGS = -s
tests_programs_native_known_chunks_static_SOURCES = tests/programs/native/known_chunks.c
tests_programs_native_known_chunks_static_LDFLAGS = -static -s

tests_programs_native_libpredictor_so_SOURCES = tests/programs/native/predictor.cc
tests_programs_native_libpredictor_so_LDFLAGS = -Wl,--strip-debug
tests_programs_native_libpredictor_no_rtti_so_SOURCES = tests/programs/native/predictor.cc
tests_programs_native_libpredictor_no_rtti_so_CXXFLAGS = $(AM_CXXFLAGS) -fno-rtti
tests_programs_native_libpredictor_stripped_so_SOURCES = tests/programs/native/predictor.cc
tests_programs_native_libpredictor_stripped_so_LDFLAGS = -s

scenario_programs += tests/programs/native/other_allocator tests/programs/native/unknown_pool
tests_programs_native_other_allocator_LDFLAGS = -Wl,-z,now
