bin_PROGRAMS += memtrackd
memtrackd_SOURCES = \
	daemon/catalog.c daemon/catalog.h \
	daemon/control.c daemon/control.h \
	daemon/door.c daemon/door.h \
	daemon/ingest/address_space.c daemon/ingest/address_space.h \
	daemon/ingest/image.c daemon/ingest/image.h \
	daemon/ingest/ingest.c daemon/ingest/ingest.h \
	daemon/ingest/lanes.c daemon/ingest/lanes.h \
	daemon/ingest/ledger.c daemon/ingest/ledger.h \
	daemon/ingest/live_set.c daemon/ingest/live_set.h \
	daemon/ingest/mappings.c daemon/ingest/mappings.h \
	daemon/ingest/notes.c \
	daemon/ingest/shared_source.c \
	daemon/ingest/source.h \
	daemon/ingest/stream_source.c \
	daemon/launches.c daemon/launches.h \
	daemon/listener.c daemon/listener.h \
	daemon/main.c \
	daemon/module_file.c daemon/module_file.h \
	daemon/namer.c daemon/namer.h \
	daemon/options.c daemon/options.h \
	daemon/roster.c daemon/roster.h \
	daemon/run/command.c daemon/run/command.h \
	daemon/run/detach.c daemon/run/detach.h \
	daemon/run/farewell.c daemon/run/farewell.h \
	daemon/run/relay.c daemon/run/relay.h \
	daemon/run/run.c daemon/run/run.h \
	daemon/scribe.c daemon/scribe.h \
	daemon/server.c daemon/server.h \
	daemon/timebase.c daemon/timebase.h

memtrackd_LDADD = libanalysis.a libstore.a libelfnames.a libprocess.a libbase.a $(JEMALLOC_LIBS) $(UV_LIBS) \
	$(SQLITE_LIBS) $(ZSTD_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS)
