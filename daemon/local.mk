include daemon/accounts/local.mk
include daemon/cli/local.mk
include daemon/decode/local.mk
include daemon/image/local.mk
include daemon/inspect/local.mk
include daemon/metrics/local.mk
include daemon/server/local.mk
include daemon/snapshots/local.mk
include daemon/symbols/local.mk
include daemon/traced/local.mk
include daemon/writer/local.mk

# The way from a process's records to the file, which the unit tests build too.
daemon_recording_sources = $(daemon_accounts_sources) $(daemon_decode_sources) $(daemon_image_sources) \
	$(daemon_inspect_sources) $(daemon_snapshots_sources) $(daemon_symbols_sources) $(daemon_traced_sources) \
	$(daemon_writer_sources)

bin_PROGRAMS += memtrackd
memtrackd_SOURCES = daemon/main.c $(daemon_cli_sources) $(daemon_metrics_sources) $(daemon_recording_sources) \
	$(daemon_server_sources)

AM_CPPFLAGS += $(MICROHTTPD_CFLAGS)
memtrackd_LDADD = libdoctor.a libanalysis.a libsnapshot.a libscan.a libstore.a libinject.a libhooks.a \
	libelfnames.a libprocess.a libbase.a $(JEMALLOC_LIBS) $(UV_LIBS) $(MICROHTTPD_LIBS) $(inject_libraries) $(ZYDIS_LIBS) \
	$(SQLITE_LIBS) $(ZSTD_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) -lm

systemduserunitdir = $(prefix)/lib/systemd/user
nodist_systemduserunit_DATA = memtrackd.service
EXTRA_DIST += data/memtrackd.service.in
CLEANFILES += memtrackd.service
memtrackd.service: data/memtrackd.service.in Makefile
	$(AM_V_GEN)sed 's|@bindir[@]|$(bindir)|' $< >$@
