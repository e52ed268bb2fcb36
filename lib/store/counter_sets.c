#include "store/counter_sets.h"

#include "store/format/sqlite.h"
#include "store/recording.h"

void counter_set_blob_join(struct buffer *blob, const struct counter_set *counter_sets, size_t count,
                           const struct heap_row *heaps)
{
    struct buffer columns[COUNTER_SET_COLUMNS] = {0};
    uint32_t previous_stack = 0;

    for (const struct counter_set *set = counter_sets; set < counter_sets + count; set++) {
        buffer_put_difference(&columns[COUNTER_SET_STACKS], set->key.stack_id, previous_stack);
        previous_stack = set->key.stack_id;
        buffer_put_number(&columns[COUNTER_SET_THREADS], set->key.thread);
        buffer_put_number(&columns[COUNTER_SET_HEAPS], set->key.heap);
        buffer_put_number(&columns[COUNTER_SET_SIZE_CLASSES], set->key.size_class);
        buffer_put_number(&columns[COUNTER_SET_USES], (uint64_t)set->key.pool << 1 | set->key.of_file);
        buffer_put_number(&columns[COUNTER_SET_FUNCTIONS], set->key.function);
        buffer_put_number(&columns[COUNTER_SET_ALLOCS], set->allocs);
        buffer_put_number(&columns[COUNTER_SET_BYTES], set->bytes);
        buffer_put_number(&columns[COUNTER_SET_SHORT_LIVED], set->short_lived);
        buffer_put_number(&columns[COUNTER_SET_TIMES], set->nanoseconds);
        buffer_put_number(&columns[COUNTER_SET_LIVE_BLOCKS], set->live_blocks);
        buffer_put_number(&columns[COUNTER_SET_LIVE_BYTES], set->live_bytes);
        /* Only a share of the heap's latest peak is stored, since that of an earlier one is never needed again. */
        bool saved = set->peak_epoch && set->peak_epoch == heaps[set->key.heap].peak_epoch;
        buffer_put_number(&columns[COUNTER_SET_PEAKS], saved ? set->peak_epoch : 0);
        if (saved) {
            buffer_put_number(&columns[COUNTER_SET_PEAKS], set->peak_blocks);
            buffer_put_number(&columns[COUNTER_SET_PEAKS], set->peak_bytes);
        }
    }
    columns_join_and_free(blob, columns, COUNTER_SET_COLUMNS);
}

/* `set` holds the blob's previous counter set, or zeros. Fails on a heap, thread or size class that does not exist. */
static bool decode_next(struct cursor *columns, const struct process *process, struct counter_set *set)
{
    uint64_t heap = cursor_number(&columns[COUNTER_SET_HEAPS]);
    uint64_t size_class = cursor_number(&columns[COUNTER_SET_SIZE_CLASSES]);
    uint64_t use = cursor_number(&columns[COUNTER_SET_USES]);
    uint64_t function = cursor_left(&columns[COUNTER_SET_FUNCTIONS]) ? cursor_number(&columns[COUNTER_SET_FUNCTIONS])
                                                                     : FUNCTION_UNKNOWN;

    if (heap >= process->heaps.count || use >> 1 >= process->heaps.count || heap > UINT8_MAX ||
        size_class >= SIZE_CLASSES)
        return false;
    set->key.heap = (uint8_t)heap;
    set->key.pool = (uint8_t)(use >> 1);
    set->key.of_file = use & 1;
    set->key.function = function < FUNCTION_UNKNOWN ? function : FUNCTION_UNKNOWN;
    set->key.size_class = (uint8_t)size_class;
    set->key.stack_id = (uint32_t)cursor_difference(&columns[COUNTER_SET_STACKS], set->key.stack_id);
    set->key.thread = (uint32_t)cursor_number(&columns[COUNTER_SET_THREADS]);
    set->allocs = cursor_number(&columns[COUNTER_SET_ALLOCS]);
    set->bytes = cursor_number(&columns[COUNTER_SET_BYTES]);
    set->short_lived = cursor_number(&columns[COUNTER_SET_SHORT_LIVED]);
    set->nanoseconds = cursor_number(&columns[COUNTER_SET_TIMES]);
    set->live_blocks = cursor_number(&columns[COUNTER_SET_LIVE_BLOCKS]);
    set->live_bytes = cursor_number(&columns[COUNTER_SET_LIVE_BYTES]);
    set->peak_epoch = cursor_number(&columns[COUNTER_SET_PEAKS]);
    set->peak_blocks = set->peak_epoch ? cursor_number(&columns[COUNTER_SET_PEAKS]) : 0;
    set->peak_bytes = set->peak_epoch ? cursor_number(&columns[COUNTER_SET_PEAKS]) : 0;
    if (set->peak_epoch != process->heaps.items[heap].peak_epoch) {
        set->peak_blocks = set->live_blocks;
        set->peak_bytes = set->live_bytes;
    }
    return set->key.thread - 1 < process->threads.count;
}

struct visit {
    const struct process *process;
    counter_set_visitor *visitor;
    void *context;
    struct unpacked_columns blob;
    uint64_t visited;
};

static bool read_blob(sqlite3_stmt *row, void *context)
{
    struct visit *visit = context;
    uint64_t count = column_u64(row, 1);
    struct cursor packed = column_blob(row, 2);
    size_t columns = columns_count(packed) > COUNTER_SET_FUNCTIONS ? COUNTER_SET_COLUMNS : COUNTER_SET_FUNCTIONS;
    struct counter_set counter_set = {0};

    if (column_u64(row, 0) * COUNTER_SETS_PER_BLOB != visit->visited || count > COUNTER_SETS_PER_BLOB ||
        !columns_unpack(&visit->blob, packed, columns))
        return false;
    for (uint64_t index = 0; index < count; index++) {
        if (!decode_next(visit->blob.cursors, visit->process, &counter_set))
            return false;
        visit->visitor(&counter_set, visit->context);
    }
    visit->visited += count;
    return !columns_failed(&visit->blob);
}

bool recording_visit_counter_sets(struct recording *recording, const struct process *process,
                                  counter_set_visitor *visit, void *context, struct error *error)
{
    struct visit state = {.process = process, .visitor = visit, .context = context};
    bool read = database_select(&recording->database,
                                "SELECT page, count, data FROM main.tally_pages WHERE process_id = ? ORDER BY page",
                                process->row.id, read_blob, &state, error);

    columns_deinit(&state.blob);
    return read;
}

static void keep_key(const struct counter_set *counter_set, void *context)
{
    struct counter_set_keys *keys = context;

    *VECTOR_ADD(keys) = counter_set->key;
}

bool recording_load_counter_set_keys(struct recording *recording, const struct process *process,
                                     struct counter_set_keys *keys, struct error *error)
{
    keys->count = 0;
    return recording_visit_counter_sets(recording, process, keep_key, keys, error);
}
