unit_tests += tests/unit/tracer/parse_test tests/unit/tracer/sampler_test
if FAST_UNWIND
unit_tests += tests/unit/tracer/frame_rule_test
endif

tests_unit_tracer_frame_rule_test_SOURCES = tests/unit/tracer/frame_rule_test.c lib/tracer/unwind/frame_entry.c \
	lib/tracer/unwind/frame_rule.c
tests_unit_tracer_frame_rule_test_CFLAGS = $(unit_cflags)
tests_unit_tracer_frame_rule_test_LDADD = $(base_test_libraries)

tests_unit_tracer_parse_test_SOURCES = tests/unit/tracer/parse_test.c
tests_unit_tracer_parse_test_CFLAGS = $(unit_cflags)
tests_unit_tracer_parse_test_LDADD = $(base_test_libraries)

tests_unit_tracer_sampler_test_SOURCES = tests/unit/tracer/sampler_test.c lib/tracer/record/sampler.c
tests_unit_tracer_sampler_test_CFLAGS = $(unit_cflags)
tests_unit_tracer_sampler_test_LDADD = $(base_test_libraries) -lm
