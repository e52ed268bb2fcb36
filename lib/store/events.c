#include "store/events.h"

#include "store/select.h"

struct event_reader {
    struct recording *recording;
    sqlite3_stmt *chunks;
    struct unpacked_columns chunk;
    struct chunk_position position;
    uint64_t chunk_end; /* counts of events, like the next */
    uint64_t end;
    bool whole; /* no chunk is skipped, so the first must be there */
};

struct event_reader *event_reader_create(struct recording *recording, const struct process *process, int64_t from_ms,
                                         uint64_t from_block, struct error *error)
{
    sqlite3_stmt *chunks = NULL;

    if (sqlite3_prepare_v2(
            recording->database,
            "SELECT first_event, end_event, first_block, data FROM main.event_chunks WHERE process_id = ?"
            " AND end_event <= ? AND last_ms >= ? AND end_block > ? ORDER BY first_event",
            -1, &chunks, NULL) != SQLITE_OK) {
        select_report_failure(recording, error);
        return NULL;
    }
    sqlite3_bind_int64(chunks, 1, process->row.id);
    sqlite3_bind_int64(chunks, 2, (int64_t)process->row.events);
    sqlite3_bind_int64(chunks, 3, from_ms);
    sqlite3_bind_int64(chunks, 4, (int64_t)from_block);
    struct event_reader *reader = memory_allocate(1, sizeof *reader);
    *reader = (struct event_reader){
        .recording = recording,
        .chunks = chunks,
        .end = process->row.events,
        .whole = !from_ms && !from_block,
    };
    return reader;
}

static enum read_result report_damage(const struct event_reader *reader, struct error *error)
{
    recording_report_damage(reader->recording, error);
    return READ_FAILED;
}

static enum read_result next_chunk(struct event_reader *reader, struct error *error)
{
    bool started = reader->chunk_end || reader->whole;

    if (columns_failed(&reader->chunk))
        return report_damage(reader, error);
    if (reader->chunk_end == reader->end)
        return READ_END;
    int result = sqlite3_step(reader->chunks);
    if (result == SQLITE_DONE)
        return started ? report_damage(reader, error) : READ_END;
    if (result != SQLITE_ROW) {
        select_report_failure(reader->recording, error);
        return READ_FAILED;
    }
    uint64_t first = column_count(reader->chunks, 0);
    uint64_t end = column_count(reader->chunks, 1);
    if ((started && first != reader->chunk_end) || end <= first ||
        !columns_unpack(&reader->chunk, column_blob(reader->chunks, 3), CHUNK_COLUMNS) ||
        end - first != cursor_left(&reader->chunk.cursors[CHUNK_KINDS]))
        return report_damage(reader, error);
    reader->position = (struct chunk_position){.events = first, .blocks = column_count(reader->chunks, 2)};
    reader->chunk_end = end;
    return READ_ITEM;
}

enum read_result event_reader_next(struct event_reader *reader, struct event *event, struct error *error)
{
    if (reader->position.events == reader->chunk_end) {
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
    sqlite3_finalize(reader->chunks);
    columns_deinit(&reader->chunk);
    free(reader);
}
