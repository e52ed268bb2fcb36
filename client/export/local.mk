memtrack_SOURCES += \
	client/export/atomic_file.c client/export/atomic_file.h \
	client/export/folded.c \
	client/export/job.c client/export/job.h \
	client/export/massif.c \
	client/export/perfetto.c \
	client/export/pprof.c \
	client/export/profile.c client/export/profile.h \
	client/export/speedscope.c
memtrack_LDADD += $(PROTOBUF_LIBS)
AM_CPPFLAGS += $(PROTOBUF_CFLAGS)

nodist_memtrack_SOURCES = client/export/pprof.pb-c.c
EXTRA_DIST += client/export/pprof.proto
CLEANFILES += client/export/pprof.pb-c.c client/export/pprof.pb-c.h

# The same command writes the header.
client/export/pprof.pb-c.c: client/export/pprof.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/client/export/pprof.proto
client/export/pprof.$(OBJEXT): client/export/pprof.pb-c.c
