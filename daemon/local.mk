include daemon/inspect/local.mk

# The way from a process's records to the file, which a fuzz target builds too.
daemon_recording_sources = $(daemon_inspect_sources) \
	daemon/catalog.c daemon/catalog.h \
	daemon/headroom.c daemon/headroom.h \
	daemon/ingest/address_space.c daemon/ingest/address_space.h \
	daemon/ingest/collections.c daemon/ingest/collections.h \
	daemon/ingest/command_line.c daemon/ingest/command_line.h \
	daemon/ingest/block_index.c daemon/ingest/block_index.h \
	daemon/ingest/block_notes.c daemon/ingest/block_notes.h \
	daemon/ingest/failures.c daemon/ingest/failures.h \
	daemon/ingest/gauge.c daemon/ingest/gauge.h \
	daemon/ingest/idleness.c daemon/ingest/idleness.h \
	daemon/ingest/image.c daemon/ingest/image.h \
	daemon/ingest/ingest.c daemon/ingest/ingest.h \
	daemon/ingest/lanes.c daemon/ingest/lanes.h \
	daemon/ingest/ledger.c daemon/ingest/ledger.h \
	daemon/ingest/live_set.c daemon/ingest/live_set.h \
	daemon/ingest/loads.c \
	daemon/ingest/mappings.c daemon/ingest/mappings.h \
	daemon/ingest/misuse.c daemon/ingest/misuse.h \
	daemon/ingest/notes.c \
	daemon/ingest/problems.c \
	daemon/ingest/queue.c daemon/ingest/queue.h \
	daemon/ingest/quota.c daemon/ingest/quota.h \
	daemon/ingest/segments.c daemon/ingest/segments.h \
	daemon/ingest/shared_source.c \
	daemon/ingest/source.h \
	daemon/ingest/stream_source.c \
	daemon/ingest/weight.h \
	daemon/ingest/worker_calls.c daemon/ingest/worker_calls.h \
	daemon/launches.c daemon/launches.h \
	daemon/module_file.c daemon/module_file.h \
	daemon/planner.c daemon/planner.h \
	daemon/say.c daemon/say.h \
	daemon/scribe.c daemon/scribe.h \
	daemon/source_files.c daemon/source_files.h \
	daemon/source_keeper.c daemon/source_keeper.h \
	daemon/timebase.c daemon/timebase.h

bin_PROGRAMS += memtrackd
memtrackd_SOURCES = $(daemon_recording_sources) \
	daemon/actions.c daemon/actions.h \
	daemon/control.c daemon/control.h \
	daemon/door.c daemon/door.h \
	daemon/front/attach.c daemon/front/attach.h \
	daemon/front/backend.c daemon/front/backend.h \
	daemon/front/command.c daemon/front/command.h \
	daemon/front/descriptors.c daemon/front/descriptors.h \
	daemon/front/farewell.c daemon/front/farewell.h \
	daemon/front/outcome.c daemon/front/outcome.h \
	daemon/front/relay.c daemon/front/relay.h \
	daemon/front/run.c daemon/front/run.h \
	daemon/front/serve.c daemon/front/serve.h \
	daemon/heartbeat.c daemon/heartbeat.h \
	daemon/listener.c daemon/listener.h \
	daemon/main.c \
	daemon/metrics/endpoint.c daemon/metrics/endpoint.h \
	daemon/metrics/exposition.c daemon/metrics/exposition.h \
	daemon/mishap.c daemon/mishap.h \
	daemon/namer.c daemon/namer.h \
	daemon/options.c daemon/options.h \
	daemon/output_path.c daemon/output_path.h \
	daemon/public_socket.c daemon/public_socket.h \
	daemon/requests.c daemon/requests.h \
	daemon/roster.c daemon/roster.h \
	daemon/server.c daemon/server.h

AM_CPPFLAGS += $(MICROHTTPD_CFLAGS)
memtrackd_LDADD = libloader.a libanalysis.a libstore.a libinject.a libhooks.a libelfnames.a libprocess.a libbase.a \
	$(JEMALLOC_LIBS) $(UV_LIBS) $(MICROHTTPD_LIBS) $(inject_libraries) $(ZYDIS_LIBS) \
	$(SQLITE_LIBS) $(ZSTD_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) -lm

systemduserunitdir = $(prefix)/lib/systemd/user
nodist_systemduserunit_DATA = memtrackd.service
EXTRA_DIST += data/memtrackd.service.in
CLEANFILES += memtrackd.service
memtrackd.service: data/memtrackd.service.in Makefile
	$(AM_V_GEN)sed 's|@bindir[@]|$(bindir)|' $< >$@

dist_man_MANS += docs/memtrackd.1
dist_doc_DATA += NEWS README.md docs/design.md docs/heaps.md docs/limits.md docs/performance.md docs/production.md
dist_doc_DATA += docs/python.md docs/recording.md
