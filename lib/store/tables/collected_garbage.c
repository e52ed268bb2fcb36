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
    return schema_select_optional(&recording->database, "collected",
                                  "SELECT heap, stack_id, blocks, bytes FROM main.collected WHERE process_id = ?",
                                  process->row.id, read_row, &(struct loading){rows, process}, error);
}
