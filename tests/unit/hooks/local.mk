unit_tests += tests/unit/hooks/rules_test

tests_unit_hooks_rules_test_SOURCES = tests/unit/hooks/rules_test.c lib/hooks/rules.c lib/hooks/signature.c
tests_unit_hooks_rules_test_CFLAGS = $(unit_cflags)
tests_unit_hooks_rules_test_LDADD = $(base_test_libraries)
$(tests_unit_hooks_rules_test_OBJECTS): data/allocators.txt
