/* The tables allocations and live_blocks. A full scan streams the events. A join looks up one stack after another, so
 * from the second lookup by stack on, an index in memory is used. */
#include "store/sql/virtual_table.h"

enum column { PID, TID, HEAP, ADDRESS, SIZE, STACK_ID, ALLOCATED_MS, FREED_MS, PROCESS_ID, ID, WEIGHT };

#define DECLARATION                                                                                        \
    "CREATE TABLE x(pid INTEGER, tid INTEGER, heap TEXT, address INTEGER, size INTEGER, stack_id INTEGER," \
    " allocated_ms INTEGER, freed_ms INTEGER, process_id INTEGER, id INTEGER, weight INTEGER)"

/* A plan's number has a bit for each key that it is given, and PLAN_INDEXED if it may build the index. */
enum key { KEY_PID, KEY_PROCESS_ID, KEY_STACK_ID, KEYS };
enum { PLAN_INDEXED = 1 << KEYS };

enum {
    MAX_INDEXED_BLOCKS = 1 << 24, /* 80 bytes each */
    BLOCKS_PER_STACK = 4,         /* this and the next are guesses, for planning */
    PROCESSES_PER_RECORDING = 4,
    ROWID_BLOCK_BITS = 40,
};

static const enum column key_columns[KEYS] = {PID, PROCESS_ID, STACK_ID};

struct block_cursor {
    struct table_cursor common;
    enum block_set set;
    int plan;
    int64_t keys[KEYS];
    size_t process_index;
    struct block block;
    struct block_reader *reader;     /* set when the rows are streamed */
    const struct block_index *index; /* set when they come from the index */
    uint32_t next_indexed;
};

static int plan_query(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    double rows = table_count_blocks(table, ((struct table *)table)->kind->blocks);
    int argument_count = 0;

    table_check_dropped(table, ((struct table *)table)->kind->blocks);
    plan->estimatedCost = table_count_blocks(table, EVERY_BLOCK);
    for (int key = 0; key < KEYS; key++)
        plan->idxNum |= table_plan_equality(plan, key_columns[key], &argument_count) << key;
    if (plan->idxNum & 1 << KEY_STACK_ID && rows <= MAX_INDEXED_BLOCKS) {
        plan->idxNum |= PLAN_INDEXED;
        plan->estimatedCost = BLOCKS_PER_STACK;
    }
    if (plan->idxNum & (1 << KEY_PID | 1 << KEY_PROCESS_ID)) {
        plan->estimatedCost /= PROCESSES_PER_RECORDING;
        rows /= PROCESSES_PER_RECORDING;
    }
    plan->estimatedRows = plan->idxNum & 1 << KEY_STACK_ID ? BLOCKS_PER_STACK : (sqlite3_int64)rows + 1;
    return SQLITE_OK;
}

static void stop_streaming(struct block_cursor *cursor)
{
    block_reader_destroy(cursor->reader);
    cursor->reader = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    stop_streaming((struct block_cursor *)base);
    return table_close(base);
}

static const struct process *current_process(const struct block_cursor *cursor)
{
    return &cursor->common.unpacked->recording->processes.items[cursor->process_index];
}

static bool key_allows(const struct block_cursor *cursor, enum key key, int64_t value)
{
    return !(cursor->plan & 1 << key) || cursor->keys[key] == value;
}

static bool process_wanted(const struct block_cursor *cursor)
{
    const struct process_row *process = &current_process(cursor)->row;

    return key_allows(cursor, KEY_PID, process->pid) && key_allows(cursor, KEY_PROCESS_ID, process->id);
}

static enum read_result next_indexed(struct block_cursor *cursor)
{
    while (cursor->next_indexed) {
        const struct indexed_block *entry = &cursor->index->blocks.items[cursor->next_indexed - 1];

        cursor->next_indexed = entry->next;
        cursor->process_index = entry->process_index;
        cursor->block = entry->block;
        if (process_wanted(cursor))
            return READ_ITEM;
    }
    return READ_END;
}

static enum read_result next_streamed(struct block_cursor *cursor, struct error *error)
{
    struct recording *recording = cursor->common.unpacked->recording;
    enum read_result result;

    for (; cursor->process_index < recording->processes.count; cursor->process_index++) {
        if (!process_wanted(cursor))
            continue;
        if (!cursor->reader)
            cursor->reader = block_reader_create(recording, current_process(cursor), error);
        if (!cursor->reader)
            return READ_FAILED;
        while ((result = block_reader_next(cursor->reader, &cursor->block, error)) == READ_ITEM)
            if (block_set_has(cursor->set, &cursor->block) &&
                key_allows(cursor, KEY_STACK_ID, cursor->block.key.stack_id))
                return READ_ITEM;
        stop_streaming(cursor);
        if (result == READ_FAILED)
            return READ_FAILED;
    }
    return READ_END;
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct block_cursor *cursor = (struct block_cursor *)base;
    struct error error;
    enum read_result result = cursor->index ? next_indexed(cursor) : next_streamed(cursor, &error);

    cursor->common.ended = result != READ_ITEM;
    return result == READ_FAILED ? table_fail(base->pVtab, &error) : SQLITE_OK;
}

static int start_query(sqlite3_vtab_cursor *base, int plan, const char *unused UNUSED, int count UNUSED,
                       sqlite3_value **arguments)
{
    struct block_cursor *cursor = (struct block_cursor *)base;
    struct unpacked_file *unpacked = cursor->common.unpacked;
    enum block_set set = ((struct table *)base->pVtab)->kind->blocks;
    struct error error;

    stop_streaming(cursor);
    *cursor = (struct block_cursor){.common = cursor->common, .set = set, .plan = plan};
    for (int key = 0; key < KEYS; key++)
        if (plan & 1 << key)
            cursor->keys[key] = table_read_id(*arguments++);
    if (plan & PLAN_INDEXED)
        unpacked->indexes[set].lookups++;
    if (plan & PLAN_INDEXED && unpacked->indexes[set].lookups > 1) {
        cursor->index = unpacked_file_index_blocks(unpacked, set, &error);
        if (!cursor->index)
            return table_fail(base->pVtab, &error);
        cursor->next_indexed = map_get(&cursor->index->first_by_stack, (uint64_t)cursor->keys[KEY_STACK_ID]);
    }
    return next_row(base);
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct block_cursor *cursor = (struct block_cursor *)base;
    const struct process *process = current_process(cursor);
    const struct block *block = &cursor->block;
    const int64_t numbers[] = {
        [PID] = process->row.pid,
        [TID] = process->threads.items[block->key.thread - 1].tid,
        [ADDRESS] = (int64_t)(cursor->set == ONLY_LIVE_BLOCKS ? block->live_address : block->address),
        [SIZE] = (int64_t)(cursor->set == ONLY_LIVE_BLOCKS ? block->live_size : block->size),
        [STACK_ID] = block->key.stack_id,
        [ALLOCATED_MS] = block->allocated_ms,
        [FREED_MS] = block->freed_ms,
        [PROCESS_ID] = process->row.id,
        [ID] = (int64_t)(block->number + 1),
        [WEIGHT] = (int64_t)block->weight,
    };

    if (column == HEAP)
        sqlite3_result_text(result, process->heaps.items[block->key.heap].name, -1, SQLITE_TRANSIENT);
    else if (column != FREED_MS || block->freed_ms != STORE_UNKNOWN)
        sqlite3_result_int64(result, numbers[column]);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct block_cursor *cursor = (struct block_cursor *)base;

    *rowid = (sqlite3_int64)((uint64_t)cursor->process_index << ROWID_BLOCK_BITS | (cursor->block.number + 1));
    return SQLITE_OK;
}

static const sqlite3_module module = TABLE_MODULE;

const struct table_kind allocations_table = {"allocations", DECLARATION, &module, sizeof(struct block_cursor),
                                             EVERY_BLOCK};
const struct table_kind live_blocks_table = {"live_blocks", DECLARATION, &module, sizeof(struct block_cursor),
                                             ONLY_LIVE_BLOCKS};
