bin_PROGRAMS += memtrack
memtrack_SOURCES = \
	client/attach.c \
	client/command.h \
	client/diff.c \
	client/doctor.c \
	client/errors.c \
	client/export.c \
	client/figures.c client/figures.h \
	client/findings.c client/findings.h \
	client/gates.c client/gates.h \
	client/growth.c \
	client/hotspots.c \
	client/identity.c client/identity.h \
	client/leaks.c \
	client/main.c \
	client/mark.c \
	client/merge.c \
	client/modules.c \
	client/options.c client/options.h \
	client/page.c client/page.h \
	client/peak.c \
	client/peak_gate.c client/peak_gate.h \
	client/peak_moment.c client/peak_moment.h \
	client/places.c client/places.h \
	client/ranking.c client/ranking.h \
	client/ranking_text.c \
	client/ranks.c client/ranks.h \
	client/records.c client/records.h \
	client/replay.c \
	client/report.c client/report.h \
	client/rss.c \
	client/sql.c \
	client/stack_text.c client/stack_text.h \
	client/summary.c \
	client/table.c client/table.h \
	client/why.c client/why.h
memtrack_LDADD = libreplay.a libloader.a libhooks.a libelfnames.a libanalysis.a libstore.a libprocess.a libbase.a \
	$(SQLITE_LIBS) $(ZSTD_LIBS) $(JANSSON_LIBS) $(ZYDIS_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) -lm

include client/export/local.mk
include viewer/local.mk
include viewer/top/local.mk

dist_man_MANS += docs/memtrack.1
dist_doc_DATA += docs/cluster.md docs/doctor.md docs/errors.md docs/format.md docs/leaks.md docs/replay.md docs/reports.md \
	docs/privacy.md docs/rss.md
