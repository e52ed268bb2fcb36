unit_tests += tests/unit/elf/binary_test tests/unit/elf/damage_test tests/unit/elf/demangle_test \
	tests/unit/elf/range_index_test tests/unit/elf/source_path_test

elf_fixtures = tests/unit/elf/built
elf_test_cflags = $(unit_cflags) -DFIXTURES='"$(abs_builddir)/$(elf_fixtures)"'
elf_test_libraries = tests/unit/elf/libchecked.a $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) $(CMOCKA_LIBS) -ldl
elf_test_support = tests/unit/elf/support.c tests/unit/elf/support.h

check_LIBRARIES = tests/unit/elf/libchecked.a
tests_unit_elf_libchecked_a_SOURCES = $(elf_sources) $(base_sources)
tests_unit_elf_libchecked_a_CFLAGS = $(unit_cflags)

tests_unit_elf_binary_test_SOURCES = tests/unit/elf/binary_test.c $(elf_test_support)
tests_unit_elf_binary_test_CFLAGS = $(elf_test_cflags)
tests_unit_elf_binary_test_LDADD = $(elf_test_libraries)
EXTRA_tests_unit_elf_binary_test_DEPENDENCIES = $(elf_fixtures)/stamp

tests_unit_elf_damage_test_SOURCES = tests/unit/elf/damage_test.c $(elf_test_support)
tests_unit_elf_damage_test_CFLAGS = $(elf_test_cflags)
tests_unit_elf_damage_test_LDADD = $(elf_test_libraries)
EXTRA_tests_unit_elf_damage_test_DEPENDENCIES = $(elf_fixtures)/stamp

tests_unit_elf_demangle_test_CFLAGS = $(unit_cflags)
tests_unit_elf_demangle_test_LDADD = $(elf_test_libraries)

tests_unit_elf_range_index_test_CFLAGS = $(unit_cflags)
tests_unit_elf_range_index_test_LDADD = $(elf_test_libraries)

tests_unit_elf_source_path_test_CFLAGS = $(unit_cflags)
tests_unit_elf_source_path_test_LDADD = $(elf_test_libraries)

if PATCHES
unit_tests += tests/unit/elf/prologue_test
endif
tests_unit_elf_prologue_test_SOURCES = tests/unit/elf/prologue_test.c lib/elf/x86_64/instructions.c
tests_unit_elf_prologue_test_CFLAGS = $(unit_cflags)
tests_unit_elf_prologue_test_LDADD = $(base_test_libraries) $(ZYDIS_LIBS)

elf_fixture_sources = tests/unit/elf/fixtures/build.sh tests/unit/elf/fixtures/calls.c \
	tests/unit/elf/fixtures/calls.h tests/unit/elf/fixtures/members.cc
EXTRA_DIST += $(elf_fixture_sources)
CLEANFILES += $(elf_fixtures)/*

$(elf_fixtures)/stamp: $(elf_fixture_sources)
	$(AM_V_GEN)CC='$(CC)' CXX='$(CXX)' $(SHELL) $(srcdir)/tests/unit/elf/fixtures/build.sh $(elf_fixtures)
	$(AM_V_at)touch $@
