include tests/programs/local.mk

system_tests = \
	tests/system/test_functions.py

TESTS += $(system_tests)
EXTRA_DIST += $(system_tests) tests/system/conftest.py tests/system/harness.py

# Nothing is written beside the sources, which may be read-only. Descriptor 9 lets a skipped test say why.
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest
AM_PY_LOG_FLAGS = -p no:cacheprovider -ra --verbose --tb=short
AM_TESTS_ENVIRONMENT = export MEMTRACK_BUILD='$(abs_builddir)' MEMTRACK_CONSOLE_DESCRIPTOR=9 \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1;
AM_TESTS_FD_REDIRECT = 9>&2
