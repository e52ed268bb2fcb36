scenario_programs = \
	tests/programs/malloc_family

check_PROGRAMS += $(scenario_programs)
EXTRA_DIST += tests/programs/scenario.h

# The tests name exact lines and stacks, so the user's flags do not apply. -fno-builtin keeps each call as it is written.
scenario_flags = -O2 -g -fomit-frame-pointer -fno-builtin -fPIC
tests/programs/%: override CPPFLAGS = -U_FORTIFY_SOURCE
tests/programs/%: override CFLAGS = $(scenario_flags)
tests/programs/%: override CXXFLAGS = -std=gnu++17 $(filter-out %-prototypes,$(WARNING_FLAGS)) -pthread $(scenario_flags)
tests/programs/%: override LDFLAGS = $(if $(filter %.so,$@),-shared)
tests/programs/%: override LIBS = -ldl

scenarios: $(scenario_programs)

.PHONY: scenarios
