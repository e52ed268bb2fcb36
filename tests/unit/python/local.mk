unit_tests += tests/unit/python/line_table_test

tests_unit_python_line_table_test_SOURCES = tests/unit/python/line_table_test.c lib/python/line_table.c
tests_unit_python_line_table_test_CFLAGS = $(unit_cflags)
tests_unit_python_line_table_test_LDADD = $(base_test_libraries)

if FAST_UNWIND
unit_tests += tests/unit/python/stack_test
endif

tests_unit_python_stack_test_SOURCES = tests/unit/python/stack_test.c lib/python/layout.c lib/python/line_table.c \
	lib/tracer/python/places.c lib/tracer/python/stack.c
tests_unit_python_stack_test_CFLAGS = $(unit_cflags)
tests_unit_python_stack_test_LDADD = $(base_test_libraries)
