store_reader_sources = \
	lib/store/blocks.c lib/store/blocks.h \
	lib/store/chunk.c lib/store/chunk.h \
	lib/store/columns.c lib/store/columns.h \
	lib/store/dropped.c lib/store/dropped.h \
	lib/store/errors.c lib/store/errors.h \
	lib/store/events.c lib/store/events.h \
	lib/store/file.c lib/store/file.h \
	lib/store/heap.h lib/store/model.h \
	lib/store/pages.c lib/store/pages.h \
	lib/store/recording.c lib/store/recording.h \
	lib/store/resident.c lib/store/resident.h \
	lib/store/schema.c lib/store/schema.h \
	lib/store/select.c lib/store/select.h \
	lib/store/sqlite.h \
	lib/store/stacks.c lib/store/stacks.h \
	lib/store/counter_sets.c \
	lib/store/warnings.c lib/store/warnings.h

store_writer_sources = \
	lib/store/applier.c lib/store/applier.h \
	lib/store/batch.c lib/store/batch.h \
	lib/store/batch_values.h \
	lib/store/cap.c lib/store/cap.h \
	lib/store/coarsening.c \
	lib/store/collected.c lib/store/collected.h \
	lib/store/committer.c lib/store/committer.h \
	lib/store/destination.c lib/store/destination.h \
	lib/store/draft.c lib/store/draft.h \
	lib/store/inspections.c lib/store/inspections.h \
	lib/store/last_word.c lib/store/last_word.h \
	lib/store/levels.c lib/store/levels.h \
	lib/store/append_state.c lib/store/append_state.h \
	lib/store/pruning.c lib/store/pruning.h \
	lib/store/shortages.c lib/store/shortages.h \
	lib/store/survivor_filter.c lib/store/survivor_filter.h \
	lib/store/source_lines.c lib/store/source_lines.h \
	lib/store/spool.c lib/store/spool.h \
	lib/store/writer.c lib/store/writer.h

include lib/store/merge/local.mk
include lib/store/sql/local.mk

noinst_LIBRARIES += libstore.a
libstore_a_SOURCES = $(store_reader_sources) $(store_writer_sources) $(store_merge_sources) $(store_sql_sources)
