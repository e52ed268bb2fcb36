# What only looks at files and other processes is not built again.
check_LIBRARIES += tests/unit/daemon/libchecked.a
tests_unit_daemon_libchecked_a_SOURCES = $(daemon_recording_sources) $(scan_sources)
tests_unit_daemon_libchecked_a_CFLAGS = $(unit_cflags)
daemon_test_libraries = tests/unit/daemon/libchecked.a libsnapshot.a libscan.a libinject.a libhooks.a libelfnames.a \
	libprocess.a $(analysis_test_libraries) \
	$(UV_LIBS) $(inject_libraries) $(ZYDIS_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) -lm

unit_tests += tests/unit/daemon/accounts_test
tests_unit_daemon_accounts_test_SOURCES = tests/unit/daemon/accounts_test.c
tests_unit_daemon_accounts_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_accounts_test_LDADD = $(daemon_test_libraries)

unit_tests += tests/unit/daemon/decoder_test
tests_unit_daemon_decoder_test_SOURCES = tests/unit/daemon/decoder_test.c
tests_unit_daemon_decoder_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_decoder_test_LDADD = $(daemon_test_libraries)

unit_tests += tests/unit/daemon/mappings_test
tests_unit_daemon_mappings_test_SOURCES = tests/unit/daemon/mappings_test.c
tests_unit_daemon_mappings_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_mappings_test_LDADD = $(daemon_test_libraries)

unit_tests += tests/unit/daemon/rings_test
tests_unit_daemon_rings_test_SOURCES = tests/unit/daemon/rings_test.c
tests_unit_daemon_rings_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_rings_test_LDADD = $(daemon_test_libraries)

unit_tests += tests/unit/daemon/writer_test
tests_unit_daemon_writer_test_SOURCES = tests/unit/daemon/writer_test.c
tests_unit_daemon_writer_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_writer_test_LDADD = $(daemon_test_libraries)

unit_tests += tests/unit/daemon/oom_watch_test
tests_unit_daemon_oom_watch_test_SOURCES = tests/unit/daemon/oom_watch_test.c daemon/inspect/oom_watch.c \
	lib/process/cgroup.c
tests_unit_daemon_oom_watch_test_CFLAGS = $(unit_cflags)
tests_unit_daemon_oom_watch_test_LDADD = $(base_test_libraries)
