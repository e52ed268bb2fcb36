#include "store/cap/pruning.h"

#include "base/map.h"
#include "store/batch_encoding.h"
#include "store/cap/survivors.h"
#include "store/format/database.h"
#include "store/format/file.h"
#include "store/tables/dropped_events.h"

/* These bound the time and the memory that one call takes. */
enum { MAX_EVENTS = 1 << 23, MAX_FRESH_BLOCKS = 1 << 17, MAX_RELEASES = 1 << 20, SMALL_CHUNK_BLOCKS = 1024 };

/* The free or trim of a block that is among the survivors in the file. */
struct release {
    uint64_t block;
    uint64_t address;
    uint64_t released; /* UINT64_MAX for a free */
};

struct stored_chunk {
    int64_t rowid;
    uint64_t first_block;
    uint64_t end_block;
    uint64_t blocks;
};

/* The work on one process. */
struct sifting {
    struct pruning pruning;
    uint32_t process_id;
    struct unpacked_columns chunk;
    struct survivor_filter fresh; /* the blocks that are not among the survivors yet */
    struct survivor_filter rewritten;
    VECTOR(struct release) releases;
    VECTOR(struct stored_chunk) stored;
    struct batch changes;
};

/* The last chunk of a process that is to go. */
struct cut {
    uint32_t process_id;
    struct dropped_events dropped;
};

struct choice {
    VECTOR(struct cut) cuts;
    struct map cut_by_process;
};

static void sifting_deinit(struct sifting *sifting)
{
    columns_deinit(&sifting->chunk);
    survivor_filter_deinit(&sifting->fresh);
    survivor_filter_deinit(&sifting->rewritten);
    VECTOR_FREE(&sifting->releases);
    VECTOR_FREE(&sifting->stored);
    batch_deinit(&sifting->changes);
}

static void choice_deinit(struct choice *choice)
{
    VECTOR_FREE(&choice->cuts);
    map_deinit(&choice->cut_by_process);
}

bool pruning_apply(struct pruning pruning, struct batch *batch, struct error *error)
{
    int result = applier_apply(pruning.applier, batch);

    batch->bytes.count = 0;
    return result == SQLITE_OK || file_report_write_failure(pruning.file->database, pruning.file->path, error);
}

/* The row has a chunk's first block and its data. */
static bool sift_chunk(struct sifting *sifting, struct survivor_filter *survivor_filter, sqlite3_stmt *row)
{
    struct chunk_position position = {.blocks = column_count(row, 0)};
    struct event event;

    if (!columns_unpack(&sifting->chunk, column_blob(row, 1), CHUNK_COLUMNS))
        return false;
    while (cursor_left(&sifting->chunk.cursors[CHUNK_KINDS])) {
        if (!chunk_next(&sifting->chunk, &position, &event))
            return false;
        if (!survivor_filter_apply(survivor_filter, &event) && survivor_filter == &sifting->fresh)
            *VECTOR_ADD(&sifting->releases) =
                (struct release){event.block, event.address, event.kind == EVENT_FREE ? UINT64_MAX : event.size};
    }
    return !columns_failed(&sifting->chunk);
}

static bool read_survivors(sqlite3_stmt *row, void *context)
{
    return sift_chunk(context, &((struct sifting *)context)->rewritten, row);
}

static bool list_stored(sqlite3_stmt *row, void *context)
{
    *VECTOR_ADD(&((struct sifting *)context)->stored) = (struct stored_chunk){
        sqlite3_column_int64(row, 0), column_count(row, 1), column_count(row, 2), column_count(row, 3)};
    return true;
}

static int compare_releases(const void *left, const void *right)
{
    const struct release *one = left;
    const struct release *other = right;

    return (one->block > other->block) - (one->block < other->block);
}

/* Rewrites the stored chunks that lose blocks, and joins the small ones. */
static bool release_stored(struct sifting *sifting, struct error *error)
{
    struct recording *file = sifting->pruning.file;
    const struct release *releases = sifting->releases.items;
    size_t count = sifting->releases.count;
    size_t next = 0;

    sifting->stored.count = 0;
    if (!select_rows(file,
                     "SELECT rowid, first_block, end_block, blocks FROM survivor_chunks WHERE process_id = ?"
                     " ORDER BY first_block",
                     sifting->process_id, list_stored, sifting, error))
        return false;
    if (count)
        qsort(sifting->releases.items, count, sizeof *releases, compare_releases);
    VECTOR_EACH (stored, &sifting->stored) {
        bool stays =
            stored->blocks >= SMALL_CHUNK_BLOCKS && (next == count || releases[next].block >= stored->end_block);

        if (stays || survivor_filter_count(&sifting->rewritten) >= SMALL_CHUNK_BLOCKS)
            survivor_filter_save(&sifting->rewritten, sifting->process_id, &sifting->changes);
        if (!pruning_apply(sifting->pruning, &sifting->changes, error))
            return false;
        if (stays)
            continue;
        if (!select_rows(file, "SELECT first_block, data FROM survivor_chunks WHERE rowid = ?", stored->rowid,
                         read_survivors, sifting, error))
            return false;
        PUT(&sifting->changes, CLEAR_SURVIVOR_CHUNK, NUMBER(sifting->process_id), NUMBER(stored->first_block));
        for (; next < count && releases[next].block < stored->end_block; next++)
            survivor_filter_apply(
                &sifting->rewritten,
                &(struct event){.kind = releases[next].released == UINT64_MAX ? EVENT_FREE : EVENT_TRIM,
                                .block = releases[next].block,
                                .address = releases[next].address,
                                .size = releases[next].released});
    }
    sifting->releases.count = 0;
    survivor_filter_save(&sifting->rewritten, sifting->process_id, &sifting->changes);
    return pruning_apply(sifting->pruning, &sifting->changes, error);
}

static bool sift_events(struct sifting *sifting, uint64_t end_event, struct error *error)
{
    struct recording *file = sifting->pruning.file;
    AUTO_FINALIZE sqlite3_stmt *chunks = NULL;
    int result = sqlite3_prepare_v2(file->database,
                                    "SELECT first_block, data FROM event_chunks WHERE process_id = ? AND"
                                    " first_event < ? ORDER BY first_event",
                                    -1, &chunks, NULL);

    sqlite3_bind_int64(chunks, 1, sifting->process_id);
    sqlite3_bind_int64(chunks, 2, (int64_t)end_event);
    while (chunks && (result = sqlite3_step(chunks)) == SQLITE_ROW) {
        if (!sift_chunk(sifting, &sifting->fresh, chunks))
            return recording_report_damage(file, error);
        if (survivor_filter_count(&sifting->fresh) >= MAX_FRESH_BLOCKS)
            survivor_filter_save(&sifting->fresh, sifting->process_id, &sifting->changes);
        if (!pruning_apply(sifting->pruning, &sifting->changes, error) ||
            (sifting->releases.count >= MAX_RELEASES && !release_stored(sifting, error)))
            return false;
    }
    return result == SQLITE_DONE ? release_stored(sifting, error) : select_report_failure(file, error);
}

static bool drop_until(struct pruning pruning, struct cut cut, struct error *error)
{
    CLEANUP(sifting_deinit) struct sifting sifting = {.pruning = pruning, .process_id = cut.process_id};
    struct dropped_events earlier;

    if (!dropped_events_load(&earlier, pruning.file, cut.process_id, error))
        return false;
    if (earlier.lost_live || cut.dropped.lost_live)
        PUT(&sifting.changes, CLEAR_SURVIVORS, NUMBER(cut.process_id));
    else if (!sift_events(&sifting, cut.dropped.events, error))
        return false;
    PUT(&sifting.changes, CLEAR_EVENT_CHUNKS, NUMBER(cut.process_id), NUMBER(cut.dropped.events));
    PUT(&sifting.changes, PUT_DROPPED, NUMBER(cut.process_id), NUMBER(cut.dropped.events), NUMBER(cut.dropped.until_ms),
        NUMBER(cut.dropped.lost_live));
    survivor_filter_save(&sifting.fresh, cut.process_id, &sifting.changes);
    return pruning_apply(pruning, &sifting.changes, error);
}

static bool choose_cuts(struct choice *choice, struct recording *file, uint64_t bytes, struct error *error)
{
    AUTO_FINALIZE sqlite3_stmt *chunks = NULL;
    int result = sqlite3_prepare_v2(file->database,
                                    "SELECT process_id, end_event, last_ms, end_event - first_event, length(data)"
                                    " FROM event_chunks WHERE end_event <= (SELECT events FROM processes"
                                    " WHERE id = process_id) ORDER BY rowid",
                                    -1, &chunks, NULL);
    uint64_t events = 0;
    uint64_t chosen = 0;

    while (chunks && chosen < bytes && events < MAX_EVENTS && (result = sqlite3_step(chunks)) == SQLITE_ROW) {
        uint32_t id = column_id(chunks, 0);

        if (!map_get(&choice->cut_by_process, id)) {
            VECTOR_ADD(&choice->cuts);
            map_put(&choice->cut_by_process, id, (uint32_t)choice->cuts.count);
        }
        choice->cuts.items[map_get(&choice->cut_by_process, id) - 1] =
            (struct cut){id, {column_count(chunks, 1), sqlite3_column_int64(chunks, 2), false}};
        events += column_count(chunks, 3);
        chosen += column_count(chunks, 4);
    }
    return result == SQLITE_ROW || result == SQLITE_DONE || select_report_failure(file, error);
}

bool pruning_drop_events(struct pruning pruning, uint64_t bytes, bool keeps_live, struct error *error)
{
    CLEANUP(choice_deinit) struct choice choice = {0};

    if (!choose_cuts(&choice, pruning.file, bytes, error))
        return false;
    VECTOR_EACH (cut, &choice.cuts) {
        cut->dropped.lost_live = !keeps_live;
        if (!drop_until(pruning, *cut, error))
            return false;
    }
    return true;
}

bool pruning_drop_survivors(struct pruning pruning, struct error *error)
{
    int64_t id = 0;

    return select_numbers(pruning.file,
                          "SELECT process_id FROM survivor_chunks GROUP BY 1 ORDER BY sum(length(data)) DESC LIMIT 1",
                          0, &id, error) &&
           (!id || drop_until(pruning, (struct cut){(uint32_t)id, {.lost_live = true}}, error));
}
