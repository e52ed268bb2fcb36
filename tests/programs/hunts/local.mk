# Programs whose memory grows, each for another cause. Each begins with its right answer.
scenario_programs += \
	tests/programs/hunts/deflate_not_ended \
	tests/programs/hunts/mapped_by_syscall \
	tests/programs/hunts/never_joined \
	tests/programs/hunts/statements_not_finalized

tests_programs_hunts_deflate_not_ended_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
tests_programs_hunts_deflate_not_ended_LDADD = $(ZLIB_LIBS)
tests_programs_hunts_statements_not_finalized_CPPFLAGS = $(AM_CPPFLAGS) $(SQLITE_CFLAGS)
tests_programs_hunts_statements_not_finalized_LDADD = $(SQLITE_LIBS)

EXTRA_DIST += $(wildcard $(srcdir)/tests/programs/hunts/*.py)
