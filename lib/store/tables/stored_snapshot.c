#include "store/tables/stored_snapshot.h"

#include <inttypes.h>

#include "base/sort.h"
#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

/* So many of the largest types are written ahead of the inner holders. */
enum { LEADING_OBJECTS = 100 };

const char *const snapshot_reason_names[SNAPSHOT_REASONS] = {"requested", "growth", "teardown", "detach", "limit"};
const char *const holder_kind_names[HOLDER_KINDS] = {"reachable", "garbage", "lost"};

void stored_snapshot_deinit(struct stored_snapshot *snapshot)
{
    VECTOR_EACH (holder, &snapshot->holders) {
        VECTOR_FREE(&holder->contents);
        VECTOR_FREE(&holder->shared_by);
        VECTOR_FREE(&holder->stacks);
    }
    VECTOR_FREE(&snapshot->holders);
    VECTOR_FREE(&snapshot->objects);
    interner_deinit(&snapshot->texts);
    *snapshot = (struct stored_snapshot){0};
}

static void put_holder(struct batch *batch, const struct stored_snapshot *snapshot, const struct holder_row *holder,
                       const char *const *heap_names)
{
    struct batch_value process_id = NUMBER(snapshot->row.process_id);
    struct batch_value snapshot_number = NUMBER(snapshot->row.number);
    struct batch_value holder_number = NUMBER(holder - snapshot->holders.items + 1);

    PUT(batch, PUT_HOLDER, process_id, snapshot_number, holder_number, NUMBER(holder->parent), TEXT(holder->path),
        TEXT(holder->type), TEXT(holder->type_module), TEXT(holder_kind_names[holder->kind]),
        NUMBER(holder->retained_bytes), NUMBER(holder->resident_bytes), NUMBER(holder->blocks));
    VECTOR_EACH (content, &holder->contents)
        PUT(batch, PUT_HOLDER_CONTENT, process_id, snapshot_number, holder_number,
            NUMBER(content - holder->contents.items + 1), TEXT(content->type), TEXT(content->type_module),
            NUMBER(content->count), NUMBER(content->bytes));
    VECTOR_EACH (path, &holder->shared_by)
        PUT(batch, PUT_SHARED_BY, process_id, snapshot_number, holder_number,
            NUMBER(path - holder->shared_by.items + 1), TEXT(*path));
    VECTOR_EACH (stack, &holder->stacks)
        PUT(batch, PUT_HOLDER_STACK, process_id, snapshot_number, holder_number,
            NUMBER(stack - holder->stacks.items + 1), TEXT(heap_names[stack->heap]), NUMBER(stack->stack_id),
            NUMBER(stack->blocks), NUMBER(stack->bytes));
}

static void put_objects(struct batch *batch, const struct snapshot_row *row, const struct type_row *objects,
                        size_t first, size_t end)
{
    for (size_t index = first; index < end; index++)
        PUT(batch, PUT_OBJECT, NUMBER(row->process_id), NUMBER(row->number), NUMBER(index + 1),
            TEXT(objects[index].type), TEXT(objects[index].type_module), NUMBER(objects[index].count),
            NUMBER(objects[index].bytes));
}

/* The rows that matter most come first, since cap/snapshot_pruning.c may cut off the rest. */
void batch_put_snapshot(struct batch *batch, const struct stored_snapshot *snapshot, const char *const *heap_names)
{
    const struct snapshot_row *row = &snapshot->row;
    AUTO_FREE_VECTOR VECTOR(struct type_row) objects = {0};

    VECTOR_EACH (object, &snapshot->objects)
        *VECTOR_ADD(&objects) = *object;
    VECTOR_SORT_BY(&objects, bytes, SORT_DESCENDING);
    size_t leading = MIN(objects.count, LEADING_OBJECTS);
    PUT(batch, PUT_SNAPSHOT, NUMBER(row->process_id), NUMBER(row->number), NUMBER(row->ms),
        TEXT(snapshot_reason_names[row->reason]), NUMBER(row->is_tearing_down), NUMBER(row->was_still),
        NUMBER(row->held_ms), NUMBER(row->took_ms), NUMBER(row->blocks), NUMBER(row->anonymous_bytes),
        NUMBER(row->understood_bytes), NUMBER(row->live_bytes), NUMBER(row->free_bytes),
        NUMBER(row->earlier_live_bytes), NUMBER(row->earlier_free_bytes), TEXT(row->notes));
    put_objects(batch, row, objects.items, 0, leading);
    VECTOR_EACH (holder, &snapshot->holders)
        if (!holder->parent)
            put_holder(batch, snapshot, holder, heap_names);
    VECTOR_EACH (holder, &snapshot->holders)
        if (holder->parent)
            put_holder(batch, snapshot, holder, heap_names);
    put_objects(batch, row, objects.items, leading, objects.count);
}

struct listing {
    struct snapshot_rows *rows;
    struct recording *recording;
};

static bool read_snapshot_row(sqlite3_stmt *row, void *context)
{
    enum {
        ID,
        SNAPSHOT,
        MS,
        REASON,
        TEARING_DOWN,
        STILL,
        HELD,
        TOOK,
        BLOCKS,
        ANONYMOUS,
        UNDERSTOOD,
        LIVE,
        FREE,
        EARLIER_LIVE,
        EARLIER_FREE,
        NOTES
    };
    struct listing *listing = context;
    struct interner *texts = &listing->recording->texts;

    *VECTOR_ADD(listing->rows) = (struct snapshot_row){
        .process_id = column_u32(row, ID),
        .number = column_u32(row, SNAPSHOT),
        .ms = column_i64(row, MS),
        .reason = column_enum(row, REASON, snapshot_reason_names, SNAPSHOT_REASONS, SNAPSHOT_REQUESTED),
        .is_tearing_down = column_i64(row, TEARING_DOWN),
        .was_still = column_i64(row, STILL),
        .held_ms = column_i64(row, HELD),
        .took_ms = column_i64(row, TOOK),
        .blocks = column_u64(row, BLOCKS),
        .anonymous_bytes = column_u64(row, ANONYMOUS),
        .understood_bytes = column_u64(row, UNDERSTOOD),
        .live_bytes = column_u64(row, LIVE),
        .free_bytes = column_u64(row, FREE),
        .earlier_live_bytes = column_u64(row, EARLIER_LIVE),
        .earlier_free_bytes = column_u64(row, EARLIER_FREE),
        .notes = interner_text(texts, interner_add_text(texts, column_text(row, NOTES))),
    };
    return column_i64(row, MS) >= 0;
}

bool snapshot_rows_load(struct snapshot_rows *rows, struct recording *recording, const struct process *process,
                        struct error *error)
{
    static const char sql[] =
        "SELECT process_id, snapshot, ms, reason, tearing_down, still, held_ms, took_ms, blocks, anonymous_bytes,"
        " understood_bytes, live_bytes, free_bytes, earlier_live_bytes, earlier_free_bytes, notes FROM main.snapshots"
        " WHERE process_id = ? ORDER BY ms, snapshot";

    return schema_select_optional(&recording->database, "snapshots", sql, process->row.id, read_snapshot_row,
                                  &(struct listing){rows, recording}, error);
}

struct loading {
    struct stored_snapshot *snapshot;
    const struct process *process;
    struct map numbers; /* from a holder's number in the file, where --max-size leaves gaps, to its number here */
};

static void loading_deinit(struct loading *loading)
{
    map_deinit(&loading->numbers);
}

static const char *keep_column(struct loading *loading, sqlite3_stmt *row, int column)
{
    return stored_snapshot_keep(loading->snapshot, column_text(row, column));
}

/* Returns the holder that a row's first column names, or NULL. */
static struct holder_row *find_holder(const struct loading *loading, sqlite3_stmt *row)
{
    uint32_t number = map_get(&loading->numbers, column_u64(row, 0));

    return number ? &loading->snapshot->holders.items[number - 1] : NULL;
}

static bool read_holder(sqlite3_stmt *row, void *context)
{
    enum { HOLDER, PARENT, PATH, TYPE, TYPE_MODULE, KIND, RETAINED, RESIDENT, BLOCKS };
    struct loading *loading = context;
    struct holder_row holder = {
        .parent = map_get(&loading->numbers, column_u64(row, PARENT)),
        .path = keep_column(loading, row, PATH) ?: "?",
        .type = keep_column(loading, row, TYPE),
        .type_module = keep_column(loading, row, TYPE_MODULE),
        .kind = column_enum(row, KIND, holder_kind_names, HOLDER_KINDS, HOLDER_REACHABLE),
        .retained_bytes = column_u64(row, RETAINED),
        .resident_bytes = column_u64(row, RESIDENT),
        .blocks = column_u64(row, BLOCKS),
    };

    if (!column_u64(row, HOLDER) || (column_u64(row, PARENT) && !holder.parent))
        return false;
    *VECTOR_ADD(&loading->snapshot->holders) = holder;
    map_put(&loading->numbers, column_u64(row, HOLDER), (uint32_t)loading->snapshot->holders.count);
    return true;
}

static struct type_row read_type(struct loading *loading, sqlite3_stmt *row)
{
    enum { TYPE = 1, TYPE_MODULE, COUNT, BYTES };

    return (struct type_row){keep_column(loading, row, TYPE) ?: "?", keep_column(loading, row, TYPE_MODULE),
                             column_u64(row, COUNT), column_u64(row, BYTES)};
}

static bool read_object(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;
    struct type_row object = read_type(loading, row);

    *VECTOR_ADD(&loading->snapshot->objects) = object;
    return true;
}

static bool read_content(sqlite3_stmt *row, void *context)
{
    struct holder_row *holder = find_holder(context, row);

    if (holder)
        *VECTOR_ADD(&holder->contents) = read_type(context, row);
    return holder;
}

static bool read_shared_by(sqlite3_stmt *row, void *context)
{
    struct holder_row *holder = find_holder(context, row);

    if (holder)
        *VECTOR_ADD(&holder->shared_by) = keep_column(context, row, 1) ?: "?";
    return holder;
}

static bool read_stack(sqlite3_stmt *row, void *context)
{
    enum { HEAP = 1, STACK, BLOCKS, BYTES };
    struct loading *loading = context;
    struct holder_row *holder = find_holder(loading, row);
    const struct heap_row *heap = process_find_heap(loading->process, column_text(row, HEAP));

    /* A snapshot may be committed ahead of a new heap's row. */
    if (holder && heap)
        *VECTOR_ADD(&holder->stacks) = (struct holder_stack_row){column_u32(row, STACK), (uint8_t)heap->number,
                                                                 column_u64(row, BLOCKS), column_u64(row, BYTES)};
    return holder;
}

bool stored_snapshot_load(struct stored_snapshot *snapshot, struct recording *recording, const struct snapshot_row *row,
                          struct error *error)
{
    static const struct {
        const char *table;
        const char *columns;
        const char *order;
        row_reader *read;
    } queries[] = {
        {"holders", "holder, parent, path, type, type_module, kind, retained_bytes, resident_bytes, blocks", "holder",
         read_holder},
        {"holder_contents", "holder, type, type_module, count, bytes", "holder, number", read_content},
        {"shared_by", "holder, path", "holder, number", read_shared_by},
        {"holder_stacks", "holder, heap, stack_id, blocks, bytes", "holder, number", read_stack},
        {"objects", "number, type, type_module, count, bytes", "number", read_object},
    };
    CLEANUP(loading_deinit)
    struct loading loading = {.snapshot = snapshot, .process = recording_find_process(recording, row->process_id)};

    snapshot->row = *row;
    snapshot->row.notes = stored_snapshot_keep(snapshot, row->notes);
    for (size_t index = 0; index < ARRAY_LENGTH(queries); index++) {
        AUTO_FREE char *sql =
            text_format("SELECT %s FROM main.%s WHERE process_id = ? AND snapshot = %" PRIu32 " ORDER BY %s",
                        queries[index].columns, queries[index].table, row->number, queries[index].order);

        if (!database_select(&recording->database, sql, row->process_id, queries[index].read, &loading, error))
            return false;
    }
    return true;
}
