#include "store/cap/pruning.h"

#include "base/sort.h"
#include "store/batch_encoding.h"
#include "store/events/block_table.h"
#include "store/format/sqlite.h"
#include "store/tables/dropped_events.h"

/* These bound the time and the memory that one call takes. */
enum { MAX_EVENTS = 1 << 23, MAX_NEW_SURVIVORS = 1 << 17, MAX_RELEASES = 1 << 20 };
enum { SURVIVORS_PER_CHUNK = 1 << 14, SMALL_CHUNK_BLOCKS = 1024 };

/* A block that is still live after the dropped events: the item of a block table. */
struct survivor {
    uint64_t address;
    uint64_t size; /* times its weight */
    uint64_t weight;
    uint64_t live_address; /* the lowest address that trims have left */
    uint64_t released;     /* the bytes that trims have taken */
    int64_t ms;
    uint32_t counter_set;
    uint32_t alignment_shift;
};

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

typedef VECTOR(struct cut) cut_vector;

static void pruning_deinit(struct pruning *pruning)
{
    columns_deinit(&pruning->chunk);
    block_table_deinit(&pruning->new_survivors);
    block_table_deinit(&pruning->rewritten);
    VECTOR_FREE(&pruning->releases);
    VECTOR_FREE(&pruning->stored);
    batch_deinit(&pruning->changes);
}

/* Takes the next event. Returns false for the free or trim of a block that is not in the table. */
static bool survivors_apply(struct block_table *survivors, const struct event *event)
{
    if (event->kind == EVENT_ALLOCATE) {
        *(struct survivor *)block_table_add(survivors, event->block) = (struct survivor){
            .address = event->address,
            .size = event->size,
            .weight = event->weight,
            .live_address = event->address,
            .ms = event->ms,
            .counter_set = event->counter_set,
            .alignment_shift = event->alignment_shift,
        };
        return true;
    }
    if (event->kind == EVENT_FREE)
        return block_table_remove(survivors, event->block);
    struct survivor *block = block_table_find(survivors, event->block);
    if (!block)
        return false;
    block->live_address = MAX(block->live_address, event->address);
    block->released += event->size;
    return true;
}

static void save_chunk(const struct survivor *blocks, const uint64_t *numbers, size_t count, uint32_t process_id,
                       struct batch *batch)
{
    CLEANUP(chunk_writer_deinit) struct chunk_writer chunk = {.now.blocks = numbers[0]};
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    for (size_t index = 0; index < count; index++) {
        const struct survivor *block = &blocks[index];

        chunk_put_allocation(&chunk, block->ms, block->counter_set, block->address, block->size);
        chunk_put_weight(&chunk, block->weight);
        chunk_put_block_number(&chunk, numbers[index]);
        if (block->alignment_shift)
            chunk_put_detail(&chunk, block->alignment_shift);
        if (block->released || block->live_address != block->address)
            chunk_put_trim(&chunk, block->ms, numbers[index], block->live_address, block->released);
    }
    columns_join(&blob, chunk.columns, CHUNK_COLUMNS);
    PUT(batch, PUT_SURVIVOR_CHUNK, NUMBER(process_id), NUMBER(numbers[0]), NUMBER(chunk.now.blocks),
        NUMBER(chunk.now.ms), NUMBER(count), COLUMNS(blob));
}

/* Moves the blocks into the batch, as rows of the table `survivor_chunks`. */
static void survivors_save(struct block_table *survivors, uint32_t process_id, struct batch *batch)
{
    const struct survivor *blocks = survivors->all.items;

    block_table_compact(survivors);
    for (size_t first = 0; first < survivors->count; first += SURVIVORS_PER_CHUNK)
        save_chunk(blocks + first, survivors->numbers.items + first, MIN(survivors->count - first, SURVIVORS_PER_CHUNK),
                   process_id, batch);
    block_table_clear(survivors);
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
    VECTOR_SORT_BY(&pruning->releases, block, SORT_ASCENDING);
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
    AUTO_FINALIZE sqlite3_stmt *chunks =
        database_prepare(database, sql, (uint64_t[]){pruning->process_id, end_event}, error);
    int result = SQLITE_ERROR;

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
    struct pruning pruning = {executor, cut.process_id, .new_survivors = block_table_make(sizeof(struct survivor)),
                              .rewritten = block_table_make(sizeof(struct survivor))};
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

static bool choose_cuts(cut_vector *cuts, const struct database *database, uint64_t bytes, struct error *error)
{
    static const char sql[] =
        "SELECT process_id, end_event, last_ms, end_event - first_event, length(data) FROM event_chunks"
        " WHERE end_event <= (SELECT events FROM processes WHERE id = process_id) ORDER BY rowid";
    AUTO_FINALIZE sqlite3_stmt *chunks = NULL;
    int result = sqlite3_prepare_v2(database->connection, sql, -1, &chunks, NULL);
    CLEANUP(map_deinit) struct map by_process = {0};
    uint64_t events = 0;
    uint64_t chosen = 0;

    while (chunks && chosen < bytes && events < MAX_EVENTS && (result = sqlite3_step(chunks)) == SQLITE_ROW) {
        uint32_t id = column_u32(chunks, 0);

        *VECTOR_FOR_KEY(cuts, &by_process, id) =
            (struct cut){id, {column_u64(chunks, 1), column_i64(chunks, 2), false}};
        events += column_u64(chunks, 3);
        chosen += column_u64(chunks, 4);
    }
    return result == SQLITE_ROW || result == SQLITE_DONE || database_report_read_failure(database, error);
}

bool pruning_drop_events(struct batch_executor *executor, uint64_t bytes, bool keeps_survivors, struct error *error)
{
    AUTO_FREE_VECTOR cut_vector cuts = {0};

    if (!choose_cuts(&cuts, &executor->database, bytes, error))
        return false;
    VECTOR_EACH (cut, &cuts) {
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
