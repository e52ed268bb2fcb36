#include "store/events/event_reader.h"

#include "store/format/sqlite.h"
#include "store/tables/dropped_events.h"

struct event_reader {
    struct recording *recording;
    sqlite3_stmt *survivors; /* the chunks of blocks that outlived dropped events; NULL once they are read */
    sqlite3_stmt *chunks;
    struct unpacked_columns chunk;
    struct chunk_position position;
    uint64_t chunk_end; /* how many events the process had at the end of the current chunk */
    uint64_t end;       /* how many events its counters include */
    bool started;       /* no chunk is skipped from here on, so a missing one is damage */
};

struct event_reader *event_reader_create(struct recording *recording, const struct process *process,
                                         uint64_t from_block, struct error *error)
{
    /* A chunk whose time makes no sense is left out, and next_chunk reports the gap in the events as damage. */
    static const char survivors[] = "SELECT first_block, data FROM main.survivor_chunks WHERE process_id = ? AND"
                                    " last_ms >= 0 AND end_block > ? ORDER BY first_block";
    static const char chunks[] =
        "SELECT first_block, data, first_event, end_event FROM main.event_chunks WHERE process_id = ? AND"
        " last_ms >= 0 AND end_block > ? AND first_event >= ? AND end_event <= ? ORDER BY first_event";
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, recording, process->row.id, error))
        return NULL;
    const uint64_t parameters[] = {process->row.id, from_block, dropped.events, process->row.events};
    bool has_survivors = dropped.events && !dropped.lost_live;
    struct event_reader *reader = memory_allocate(1, sizeof *reader);
    *reader = (struct event_reader){
        .recording = recording, .chunk_end = dropped.events, .end = process->row.events, .started = !from_block};
    if (has_survivors)
        reader->survivors = database_prepare(&recording->database, survivors, parameters, error);
    if (!has_survivors || reader->survivors)
        reader->chunks = database_prepare(&recording->database, chunks, parameters, error);
    if (reader->chunks)
        return reader;
    event_reader_destroy(reader);
    return NULL;
}

static enum read_result report_damage(const struct event_reader *reader, struct error *error)
{
    recording_report_damage(reader->recording, error);
    return READ_FAILED;
}

static enum read_result unpack_next(struct event_reader *reader, sqlite3_stmt *rows, struct error *error)
{
    int result = sqlite3_step(rows);

    if (result == SQLITE_DONE)
        return READ_END;
    if (result != SQLITE_ROW) {
        database_report_read_failure(&reader->recording->database, error);
        return READ_FAILED;
    }
    if (!columns_unpack(&reader->chunk, column_blob(rows, 1), CHUNK_COLUMNS) ||
        !cursor_left(&reader->chunk.cursors[CHUNK_KINDS]))
        return report_damage(reader, error);
    reader->position = (struct chunk_position){.blocks = column_u64(rows, 0)};
    return READ_ITEM;
}

static enum read_result next_chunk(struct event_reader *reader, struct error *error)
{
    if (columns_failed(&reader->chunk))
        return report_damage(reader, error);
    enum read_result result = reader->survivors ? unpack_next(reader, reader->survivors, error) : READ_END;
    if (result != READ_END)
        return result;
    sqlite3_finalize(reader->survivors);
    reader->survivors = NULL;
    if (reader->chunk_end >= reader->end)
        return READ_END;
    result = unpack_next(reader, reader->chunks, error);
    if (result != READ_ITEM)
        return result == READ_END && reader->started ? report_damage(reader, error) : result;
    uint64_t first = column_u64(reader->chunks, 2);
    uint64_t end = column_u64(reader->chunks, 3);
    if ((reader->started && first != reader->chunk_end) ||
        end - first != cursor_left(&reader->chunk.cursors[CHUNK_KINDS]))
        return report_damage(reader, error);
    reader->chunk_end = end;
    reader->started = true;
    return READ_ITEM;
}

enum read_result event_reader_next(struct event_reader *reader, struct event *event, struct error *error)
{
    if (!cursor_left(&reader->chunk.cursors[CHUNK_KINDS])) {
        enum read_result result = next_chunk(reader, error);

        if (result != READ_ITEM)
            return result;
    }
    return chunk_next(&reader->chunk, &reader->position, event) ? READ_ITEM : report_damage(reader, error);
}

void event_reader_destroy(struct event_reader *reader)
{
    if (!reader)
        return;
    sqlite3_finalize(reader->survivors);
    sqlite3_finalize(reader->chunks);
    columns_deinit(&reader->chunk);
    free(reader);
}
