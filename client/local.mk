bin_PROGRAMS += memtrack
command_sources = \
	client/commands/attach.c \
	client/commands/commands.h \
	client/commands/diff.c \
	client/commands/doctor.c \
	client/commands/errors.c \
	client/commands/export.c \
	client/commands/fail_on.c client/commands/fail_on.h \
	client/commands/growth.c \
	client/commands/holders.c \
	client/commands/hotspots.c \
	client/commands/leaks.c \
	client/commands/mark.c \
	client/commands/merge.c \
	client/commands/modules.c \
	client/commands/odd_ranks.c client/commands/odd_ranks.h \
	client/commands/peak.c \
	client/commands/peak_rss.c client/commands/peak_rss.h \
	client/commands/ranking.c client/commands/ranking.h \
	client/commands/replay.c \
	client/commands/rss.c \
	client/commands/snapshot.c \
	client/commands/sql.c \
	client/commands/summary.c \
	client/commands/why.c client/commands/why.h
output_sources = \
	client/output/findings.c client/output/findings.h \
	client/output/group_columns.c client/output/group_columns.h \
	client/output/json.c client/output/json.h \
	client/output/options.c client/output/options.h \
	client/output/prose.c client/output/prose.h \
	client/output/records.c client/output/records.h \
	client/output/report.c client/output/report.h \
	client/output/snapshot_records.c client/output/snapshot_records.h \
	client/output/snapshot_report.c client/output/snapshot_report.h \
	client/output/snapshot_text.c client/output/snapshot_text.h \
	client/output/stack_text.c client/output/stack_text.h \
	client/output/table.c client/output/table.h \
	client/output/trends.c client/output/trends.h
snapshot_taking_sources = \
	client/snapshot/capture.c client/snapshot/capture.h \
	client/snapshot/memory_guard.c client/snapshot/memory_guard.h \
	client/snapshot/tracer_ranges.c client/snapshot/tracer_ranges.h
memtrack_SOURCES = client/main.c $(command_sources) $(output_sources) $(snapshot_taking_sources)
memtrack_LDADD = libreplay.a libdoctor.a libanalysis.a libsnapshot.a libscan.a libstore.a libinject.a libhooks.a \
	libelfnames.a libprocess.a libbase.a $(inject_libraries) \
	$(SQLITE_LIBS) $(ZSTD_LIBS) $(ZYDIS_LIBS) $(DW_LIBS) $(IBERTY_LIBS) $(ZLIB_LIBS) -lm

include client/export/local.mk
include viewer/local.mk
include viewer/top/local.mk
