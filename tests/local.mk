include tests/programs/local.mk

# scripts/check runs these again on the portable tracer.
portable_tests = \
	tests/system/test_errors.py \
	tests/system/test_exit.py \
	tests/system/test_functions.py \
	tests/system/test_leaks.py \
	tests/system/test_locks.py \
	tests/system/test_out_of_memory.py \
	tests/system/test_plugins.py \
	tests/system/test_processes.py \
	tests/system/test_scan.py \
	tests/system/test_sandbox.py \
	tests/system/test_stacks.py \
	tests/system/test_threads.py

# The longest come first, so that a parallel run ends soonest.
system_tests = \
	tests/system/test_hunts.py \
	tests/system/test_pytorch.py \
	tests/system/test_clean.py \
	tests/system/test_attach_safety.py \
	tests/system/test_stopped_threads.py \
	tests/system/test_attach_pytorch.py \
	tests/system/test_view.py \
	tests/system/test_view_findings.py \
	tests/system/test_view_holders.py \
	tests/system/test_view_live.py \
	tests/system/test_view_navigation.py \
	tests/system/test_daemon.py \
	tests/system/test_kills.py \
	tests/system/test_real_programs.py \
	tests/system/test_faults.py \
	tests/system/test_liveness.py \
	tests/system/test_install.py \
	tests/system/test_advice.py \
	tests/system/test_resident_findings.py \
	tests/system/test_manual.py \
	tests/system/test_rss.py \
	tests/system/test_max_size.py \
	$(portable_tests) \
	tests/system/test_allocator_option.py \
	tests/system/test_allocators.py \
	tests/system/test_applications.py \
	tests/system/test_attach.py \
	tests/system/test_attach_containers.py \
	tests/system/test_attach_workers.py \
	tests/system/test_cli.py \
	tests/system/test_completions.py \
	tests/system/test_export.py \
	tests/system/test_finding_holders.py \
	tests/system/test_findings.py \
	tests/system/test_growth.py \
	tests/system/test_doctor.py \
	tests/system/test_gvisor.py \
	tests/system/test_doctor_loader.py \
	tests/system/test_heaps.py \
	tests/system/test_limits.py \
	tests/system/test_model.py \
	tests/system/test_merge.py \
	tests/system/test_snapshot.py \
	tests/system/test_metrics.py \
	tests/system/test_names.py \
	tests/system/test_other_tools.py \
	tests/system/test_patches.py \
	tests/system/test_peak.py \
	tests/system/test_privacy.py \
	tests/system/test_objects.py \
	tests/system/test_python.py \
	tests/system/test_quota.py \
	tests/system/test_ranks.py \
	tests/system/test_released_recording.py \
	tests/system/test_replay.py \
	tests/system/test_run.py \
	tests/system/test_sample.py \
	tests/system/test_serve.py \
	tests/system/test_signals.py \
	tests/system/test_skips.py \
	tests/system/test_snapshot_holders.py \
	tests/system/test_snapshot_native.py \
	tests/system/test_snapshot_allocators.py \
	tests/system/test_snapshot_paths.py \
	tests/system/test_snapshot_python.py \
	tests/system/test_snapshot_recorded.py \
	tests/system/test_snapshot_sources.py \
	tests/system/test_snapshot_verdicts.py \
	tests/system/test_source_text.py \
	tests/system/test_suggestions.py \
	tests/system/test_suppressions.py \
	tests/system/test_top.py \
	tests/system/test_valgrind.py \
	tests/system/test_worker_threads.py \
	tests/system/test_warnings.py

TESTS += $(system_tests)
EXTRA_DIST += $(system_tests) tests/system/attaching.py tests/system/conftest.py tests/system/harness.py
EXTRA_DIST += tests/system/snapshotting.py

# test_snapshot_python.py runs this.
check_PROGRAMS += tests/system/python_objects
tests_system_python_objects_LDADD = $(memtrackd_LDADD)

EXTRA_DIST += tests/system/browsing.py tests/system/libraries.py tests/system/skips.py tests/system/verdicts.py tests/system/view_fixtures.py

EXTRA_DIST += tests/system/known_chunks.py

EXTRA_DIST += tests/recordings/job.c tests/recordings/job.py tests/recordings/record.sh \
	tests/recordings/release-0.1.0.db.gz

# A reader for test_export.py. It comes from npm, so it is installed only when asked for.
EXTRA_DIST += tests/speedscope/package-lock.json tests/speedscope/package.json
distclean-local: distclean-speedscope
distclean-speedscope:
	rm -rf tests/speedscope/packages
.PHONY: speedscope distclean-speedscope
speedscope:
	$(srcdir)/viewer/install-packages.sh $(srcdir)/tests/speedscope tests/speedscope/packages

# scripts/check-conda runs the second.
EXTRA_DIST += tests/system/object_cases.py
EXTRA_DIST += tests/system/frame_layouts.py
EXTRA_DIST += tests/system/python_cases.py tests/system/python_layouts.py tests/system/test_conda.py
EXTRA_DIST += tests/system/test_conda_advice.py tests/system/test_conda_hunts.py tests/system/test_conda_peak.py

# scripts/check-cross, scripts/check-old-glibc and scripts/check-sid run these.
EXTRA_DIST += tests/system/test_cross.py tests/system/test_old_glibc.py tests/system/test_sid.py

# Nothing is written beside the sources, which may be read-only. Descriptor 9 lets a skipped test say why.
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest
AM_PY_LOG_FLAGS = -p no:cacheprovider -ra --verbose --tb=short
AM_TESTS_ENVIRONMENT = export MEMTRACK_BUILD='$(abs_builddir)' MEMTRACK_CONSOLE_DESCRIPTOR=9 \
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1;
AM_TESTS_FD_REDIRECT = 9>&2
