#include "store/cap/pruning.h"

#include "base/map.h"
#include "store/batch_encoding.h"
#include "store/cap/survivors.h"
#include "store/format/sqlite.h"
#include "store/tables/dropped_events.h"

/* The first three bound the time and the memory that one call takes. A chunk of survivors is small below the last. */
enum { MAX_EVENTS = 1 << 23, MAX_NEW_SURVIVORS = 1 << 17, MAX_RELEASES = 1 << 20, SMALL_CHUNK_BLOCKS = 1024 };

/* A dropped free or trim of a block that is stored as a survivor. */
struct release {
    uint64_t block;
    uint64_t address;
    uint64_t size; /* the bytes that a trim released, or WHOLE_BLOCK for a free */
};

#define WHOLE_BLOCK UINT64_MAX

struct survivor_chunk {
    int64_t rowid;
    uint64_t first_block;
    uint64_t end_block;
    uint64_t blocks;
};

/* The dropping of one process's events. */
struct pruning {
    struct batch_executor *executor;
    uint32_t process_id;
    struct unpacked_columns chunk;
    struct block_table new_survivors; /* the live blocks of the dropped events, until they are stored */
    struct block_table rewritten;     /* the blocks of the stored chunks that are being rewritten */
    VECTOR(struct release) releases;  /* not yet applied to the stored chunks */
    VECTOR(struct survivor_chunk) stored;
    struct batch changes;
};

/* How far a process's events are to be dropped. */
struct cut {
    uint32_t process_id;
    struct dropped_events dropped;
};

struct cuts {
    VECTOR(struct cut) list;
    struct map by_process; /* an index plus one */
};

static void pruning_deinit(struct pruning *pruning)
{
    columns_deinit(&pruning->chunk);
    block_table_deinit(&pruning->new_survivors);
    block_table_deinit(&pruning->rewritten);
    VECTOR_FREE(&pruning->releases);
    VECTOR_FREE(&pruning->stored);
    batch_deinit(&pruning->changes);
}

static void cuts_deinit(struct cuts *cuts)
{
    VECTOR_FREE(&cuts->list);
    map_deinit(&cuts->by_process);
}

/* Applies a chunk's events to one of the two tables of survivors. The row has the chunk's first block and its data. */
static bool apply_chunk(struct pruning *pruning, struct block_table *survivors, sqlite3_stmt *row)
{
    struct chunk_position position = {.blocks = column_u64(row, 0)};
    struct event event;

    if (!columns_unpack(&pruning->chunk, column_blob(row, 1), CHUNK_COLUMNS))
        return false;
    while (cursor_left(&pruning->chunk.cursors[CHUNK_KINDS])) {
        if (!chunk_next(&pruning->chunk, &position, &event))
            return false;
        if (!survivors_apply(survivors, &event) && survivors == &pruning->new_survivors)
            *VECTOR_ADD(&pruning->releases) =
                (struct release){event.block, event.address, event.kind == EVENT_FREE ? WHOLE_BLOCK : event.size};
    }
    return !columns_failed(&pruning->chunk);
}

static bool read_survivors(sqlite3_stmt *row, void *context)
{
    return apply_chunk(context, &((struct pruning *)context)->rewritten, row);
}

static bool list_stored(sqlite3_stmt *row, void *context)
{
    *VECTOR_ADD(&((struct pruning *)context)->stored) =
        (struct survivor_chunk){column_i64(row, 0), column_u64(row, 1), column_u64(row, 2), column_u64(row, 3)};
    return true;
}

static int compare_releases(const void *left, const void *right)
{
    const struct release *one = left;
    const struct release *other = right;

    return (one->block > other->block) - (one->block < other->block);
}

static void apply_release(struct block_table *survivors, struct release release)
{
    enum event_kind kind = release.size == WHOLE_BLOCK ? EVENT_FREE : EVENT_TRIM;

    survivors_apply(survivors,
                    &(struct event){kind, .block = release.block, .address = release.address, .size = release.size});
}

/* Rewrites the stored chunks of survivors that the releases change, and joins the small ones. */
static bool apply_releases(struct pruning *pruning, struct error *error)
{
    const struct database *database = &pruning->executor->database;
    struct release *releases = pruning->releases.items;
    size_t count = pruning->releases.count;
    size_t next = 0;

    pruning->stored.count = 0;
    if (!database_select(database,
                         "SELECT rowid, first_block, end_block, blocks FROM survivor_chunks WHERE process_id = ?"
                         " ORDER BY first_block",
                         pruning->process_id, list_stored, pruning, error))
        return false;
    if (count)
        qsort(releases, count, sizeof *releases, compare_releases);
    VECTOR_EACH (stored, &pruning->stored) {
        bool stays =
            stored->blocks >= SMALL_CHUNK_BLOCKS && (next == count || releases[next].block >= stored->end_block);

        if (stays || pruning->rewritten.count >= SMALL_CHUNK_BLOCKS)
            survivors_save(&pruning->rewritten, pruning->process_id, &pruning->changes);
        if (!batch_executor_drain(pruning->executor, &pruning->changes, error))
            return false;
        if (stays)
            continue;
        if (!database_select(database, "SELECT first_block, data FROM survivor_chunks WHERE rowid = ?", stored->rowid,
                             read_survivors, pruning, error))
            return false;
        PUT(&pruning->changes, CLEAR_SURVIVOR_CHUNK, NUMBER(pruning->process_id), NUMBER(stored->first_block));
        for (; next < count && releases[next].block < stored->end_block; next++)
            apply_release(&pruning->rewritten, releases[next]);
    }
    pruning->releases.count = 0;
    survivors_save(&pruning->rewritten, pruning->process_id, &pruning->changes);
    return batch_executor_drain(pruning->executor, &pruning->changes, error);
}

/* Brings the survivors up to date with the events before `end_event`. */
static bool find_survivors(struct pruning *pruning, uint64_t end_event, struct error *error)
{
    static const char sql[] =
        "SELECT first_block, data FROM event_chunks WHERE process_id = ? AND first_event < ? ORDER BY first_event";
    const struct database *database = &pruning->executor->database;
    AUTO_FINALIZE sqlite3_stmt *chunks = NULL;
    int result = sqlite3_prepare_v2(database->connection, sql, -1, &chunks, NULL);

    sqlite3_bind_int64(chunks, 1, pruning->process_id);
    sqlite3_bind_int64(chunks, 2, (int64_t)end_event);
    while (chunks && (result = sqlite3_step(chunks)) == SQLITE_ROW) {
        if (!apply_chunk(pruning, &pruning->new_survivors, chunks))
            return database_report_damage(database, error);
        if (pruning->new_survivors.count >= MAX_NEW_SURVIVORS)
            survivors_save(&pruning->new_survivors, pruning->process_id, &pruning->changes);
        if (!batch_executor_drain(pruning->executor, &pruning->changes, error) ||
            (pruning->releases.count >= MAX_RELEASES && !apply_releases(pruning, error)))
            return false;
    }
    return result == SQLITE_DONE ? apply_releases(pruning, error) : database_report_read_failure(database, error);
}

static bool drop_until(struct batch_executor *executor, struct cut cut, struct error *error)
{
    CLEANUP(pruning_deinit)
    struct pruning pruning = {executor, cut.process_id, .new_survivors = BLOCK_TABLE(struct survivor),
                              .rewritten = BLOCK_TABLE(struct survivor)};
    int64_t has_lost_live = false;

    if (!database_select_numbers(&executor->database, "SELECT lost_live FROM dropped WHERE process_id = ?",
                                 cut.process_id, &has_lost_live, error))
        return false;
    if (has_lost_live || cut.dropped.lost_live)
        PUT(&pruning.changes, CLEAR_SURVIVORS, NUMBER(cut.process_id));
    else if (!find_survivors(&pruning, cut.dropped.events, error))
        return false;
    PUT(&pruning.changes, CLEAR_EVENT_CHUNKS, NUMBER(cut.process_id), NUMBER(cut.dropped.events));
    PUT(&pruning.changes, PUT_DROPPED, NUMBER(cut.process_id), NUMBER(cut.dropped.events), NUMBER(cut.dropped.until_ms),
        NUMBER(cut.dropped.lost_live));
    survivors_save(&pruning.new_survivors, cut.process_id, &pruning.changes);
    return batch_executor_drain(executor, &pruning.changes, error);
}

static bool choose_cuts(struct cuts *cuts, const struct database *database, uint64_t bytes, struct error *error)
{
    static const char sql[] =
        "SELECT process_id, end_event, last_ms, end_event - first_event, length(data) FROM event_chunks"
        " WHERE end_event <= (SELECT events FROM processes WHERE id = process_id) ORDER BY rowid";
    AUTO_FINALIZE sqlite3_stmt *chunks = NULL;
    int result = sqlite3_prepare_v2(database->connection, sql, -1, &chunks, NULL);
    uint64_t events = 0;
    uint64_t chosen = 0;

    while (chunks && chosen < bytes && events < MAX_EVENTS && (result = sqlite3_step(chunks)) == SQLITE_ROW) {
        uint32_t id = column_u32(chunks, 0);

        if (!map_get(&cuts->by_process, id)) {
            VECTOR_ADD(&cuts->list);
            map_put(&cuts->by_process, id, (uint32_t)cuts->list.count);
        }
        cuts->list.items[map_get(&cuts->by_process, id) - 1] =
            (struct cut){id, {column_u64(chunks, 1), column_i64(chunks, 2), false}};
        events += column_u64(chunks, 3);
        chosen += column_u64(chunks, 4);
    }
    return result == SQLITE_ROW || result == SQLITE_DONE || database_report_read_failure(database, error);
}

bool pruning_drop_events(struct batch_executor *executor, uint64_t bytes, bool keeps_survivors, struct error *error)
{
    CLEANUP(cuts_deinit) struct cuts cuts = {0};

    if (!choose_cuts(&cuts, &executor->database, bytes, error))
        return false;
    VECTOR_EACH (cut, &cuts.list) {
        cut->dropped.lost_live = !keeps_survivors;
        if (!drop_until(executor, *cut, error))
            return false;
    }
    return true;
}

bool pruning_drop_survivors(struct batch_executor *executor, struct error *error)
{
    static const char sql[] =
        "SELECT process_id FROM survivor_chunks GROUP BY 1 ORDER BY sum(length(data)) DESC LIMIT 1";
    int64_t id = 0;

    if (!database_select_numbers(&executor->database, sql, 0, &id, error))
        return false;
    return !id || drop_until(executor, (struct cut){(uint32_t)id, {.lost_live = true}}, error);
}
