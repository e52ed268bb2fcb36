#include "store/tables/collected_garbage.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

struct loading {
    struct collected_rows *rows;
    const struct process *process;
};

void batch_put_collected(struct batch *batch, uint32_t process_id, const char *heap, const struct collected_row *row)
{
    PUT(batch, PUT_COLLECTED, NUMBER(process_id), TEXT(heap), NUMBER(row->stack_id), NUMBER(row->blocks),
        NUMBER(row->bytes));
}

static int compare_rows(const void *first, const void *second)
{
    const struct collected_row *one = first;
    const struct collected_row *other = second;

    if (one->heap != other->heap)
        return one->heap < other->heap ? -1 : 1;
    return (one->stack_id > other->stack_id) - (one->stack_id < other->stack_id);
}

static bool read_row(sqlite3_stmt *row, void *context)
{
    enum { HEAP, STACK, BLOCKS, BYTES };
    struct loading *loading = context;
    const struct heap_row *heap = process_find_heap(loading->process, column_text(row, HEAP));

    if (!heap)
        return false;
    *VECTOR_ADD(loading->rows) = (struct collected_row){
        .stack_id = column_u32(row, STACK),
        .heap = (uint8_t)heap->number,
        .blocks = column_u64(row, BLOCKS),
        .bytes = column_u64(row, BYTES),
    };
    return true;
}

bool collected_garbage_load(struct collected_rows *rows, struct recording *recording, const struct process *process,
                            struct error *error)
{
    struct loading loading = {rows, process};

    rows->count = 0;
    if (!schema_select_optional(&recording->database, "collected",
                                "SELECT heap, stack_id, blocks, bytes FROM main.collected WHERE process_id = ?",
                                process->row.id, read_row, &loading, error))
        return false;
    if (rows->count)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
    return true;
}

const struct collected_row *collected_garbage_find(const struct collected_rows *rows, uint8_t heap, uint32_t stack_id)
{
    struct collected_row wanted = {.stack_id = stack_id, .heap = heap};

    return rows->count ? bsearch(&wanted, rows->items, rows->count, sizeof *rows->items, compare_rows) : NULL;
}
