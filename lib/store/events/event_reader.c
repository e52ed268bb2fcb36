#include "store/events/event_reader.h"

#include "store/format/database.h"
#include "store/tables/dropped_events.h"

struct event_reader {
    struct recording *recording;
    sqlite3_stmt *survivors; /* NULL once they are read */
    sqlite3_stmt *chunks;
    struct unpacked_columns chunk;
    struct chunk_position position;
    uint64_t chunk_end; /* counts of events, like the next */
    uint64_t end;
    bool started; /* no chunk is skipped from here on, so the next must be there */
};

struct event_reader *event_reader_create(struct recording *recording, const struct process *process, int64_t from_ms,
                                         uint64_t from_block, struct error *error)
{
    static const char *const queries[] = {
        "SELECT first_block, data FROM main.survivor_chunks WHERE process_id = ?1 AND last_ms >= ?2 AND end_block > ?3"
        " AND NOT ?4 ORDER BY first_block",
        "SELECT first_block, data, first_event, end_event FROM main.event_chunks WHERE process_id = ?1 AND"
        " last_ms >= ?2 AND end_block > ?3 AND first_event >= ?5 AND end_event <= ?6 ORDER BY first_event",
    };
    struct dropped_events dropped;

    if (!dropped_events_load(&dropped, recording, process->row.id, error))
        return NULL;
    struct event_reader *reader = memory_allocate(1, sizeof *reader);
    *reader = (struct event_reader){
        .recording = recording,
        .chunk_end = dropped.events,
        .end = process->row.events,
        .started = !from_ms && !from_block,
    };
    const uint64_t parameters[] = {process->row.id,   (uint64_t)from_ms, from_block,
                                   dropped.lost_live, dropped.events,    process->row.events};
    for (size_t index = !dropped.events; index < ARRAY_LENGTH(queries); index++) {
        sqlite3_stmt **statement = index ? &reader->chunks : &reader->survivors;

        if (sqlite3_prepare_v2(recording->database, queries[index], -1, statement, NULL) != SQLITE_OK) {
            select_report_failure(recording, error);
            event_reader_destroy(reader);
            return NULL;
        }
        for (int number = 1; number <= sqlite3_bind_parameter_count(*statement); number++)
            sqlite3_bind_int64(*statement, number, (int64_t)parameters[number - 1]);
    }
    return reader;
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
        select_report_failure(reader->recording, error);
        return READ_FAILED;
    }
    if (!columns_unpack(&reader->chunk, column_blob(rows, 1), CHUNK_COLUMNS) ||
        !cursor_left(&reader->chunk.cursors[CHUNK_KINDS]))
        return report_damage(reader, error);
    reader->position = (struct chunk_position){.blocks = column_count(rows, 0)};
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
    if ((result = unpack_next(reader, reader->chunks, error)) != READ_ITEM)
        return result == READ_END && reader->started ? report_damage(reader, error) : result;
    uint64_t first = column_count(reader->chunks, 2);
    uint64_t end = column_count(reader->chunks, 3);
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
