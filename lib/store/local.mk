# What the SQLite extension needs as well.
store_reader_sources = \
	lib/store/counter_sets.c lib/store/counter_sets.h \
	lib/store/events/block_reader.c lib/store/events/block_reader.h \
	lib/store/events/block_table.c lib/store/events/block_table.h \
	lib/store/events/event_reader.c lib/store/events/event_reader.h \
	lib/store/format/columns.c lib/store/format/columns.h \
	lib/store/format/database.c lib/store/format/database.h \
	lib/store/format/event_chunk.c lib/store/format/event_chunk.h \
	lib/store/format/file.c lib/store/format/file.h \
	lib/store/format/schema.c lib/store/format/schema.h \
	lib/store/format/sqlite.h \
	lib/store/heap.h lib/store/model.h \
	lib/store/recording.c lib/store/recording.h \
	lib/store/stacks.c lib/store/stacks.h \
	lib/store/tables/dropped_events.c lib/store/tables/dropped_events.h

store_writer_sources = \
	lib/store/batch.c lib/store/batch.h lib/store/batch_encoding.h \
	lib/store/batch_executor.c lib/store/batch_executor.h \
	lib/store/cap/committer.c lib/store/cap/committer.h \
	lib/store/cap/coarsening.c lib/store/cap/pruning.c lib/store/cap/pruning.h \
	lib/store/cap/size_cap.c lib/store/cap/size_cap.h \
	lib/store/cap/snapshot_pruning.c lib/store/cap/snapshot_pruning.h \
	lib/store/tables/collected_garbage.c lib/store/tables/collected_garbage.h \
	lib/store/tables/error_rows.c lib/store/tables/error_rows.h \
	lib/store/tables/memory_history.c lib/store/tables/memory_history.h \
	lib/store/tables/oom_history.c lib/store/tables/oom_history.h \
	lib/store/tables/resident.c lib/store/tables/resident.h \
	lib/store/tables/source_lines.c lib/store/tables/source_lines.h \
	lib/store/tables/stored_scan.c lib/store/tables/stored_scan.h \
	lib/store/tables/stored_snapshot.c lib/store/tables/stored_snapshot.h \
	lib/store/tables/usage_levels.c lib/store/tables/usage_levels.h \
	lib/store/warnings.c lib/store/warnings.h \
	lib/store/write/append_state.h \
	lib/store/write/atomic_recording.c lib/store/write/atomic_recording.h \
	lib/store/write/failure_reason.c lib/store/write/failure_reason.h \
	lib/store/write/local_staging.c lib/store/write/local_staging.h \
	lib/store/write/output_file.c lib/store/write/output_file.h \
	lib/store/write/whole_recording.c lib/store/write/whole_recording.h \
	lib/store/write/writer.c lib/store/write/writer.h

include lib/store/merge/local.mk
include lib/store/sql/local.mk

noinst_LIBRARIES += libstore.a
libstore_a_SOURCES = $(store_reader_sources) $(store_writer_sources) $(store_merge_sources) $(store_sql_sources)
