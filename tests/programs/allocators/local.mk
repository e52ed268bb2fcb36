# Programs that call the functions of other allocators than glibc's.
scenario_programs += \
	tests/programs/allocators/jemalloc_calls \
	tests/programs/allocators/many_arenas \
	tests/programs/allocators/usable_size

tests_programs_allocators_jemalloc_calls_LDADD = $(JEMALLOC_LIBS)

# The tests build the last three themselves.
EXTRA_DIST += tests/programs/allocators/accounts.h tests/programs/allocators/mimalloc_calls.c \
	tests/programs/allocators/stand_in.cc tests/programs/allocators/wide_vectors.c
