# Programs with nothing wrong in them. The answer for each is that there is no finding.
scenario_programs += tests/programs/clean/phases

EXTRA_DIST += $(wildcard $(srcdir)/tests/programs/clean/*.py)
