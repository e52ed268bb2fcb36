#include "store/tables/error_rows.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

const char *const heap_error_names[HEAP_ERRORS] = {"double_free", "invalid_free", "mismatched_free",
                                                   "overflow",    "underflow",    "write_after_free"};

void error_rows_deinit(struct error_rows *rows)
{
    VECTOR_EACH (row, rows)
        free(row->detail);
    VECTOR_FREE(rows);
}

void batch_put_error(struct batch *batch, const struct error_row *row)
{
    PUT(batch, PUT_ERROR, NUMBER(row->process_id), NUMBER(row->number), TEXT(heap_error_names[row->kind]),
        NUMBER(row->stack_id), NUMBER(row->allocated_stack_id), NUMBER(row->freed_stack_id), NUMBER(row->count),
        NUMBER(row->ms), NUMBER(row->address), TEXT(row->detail));
}

void batch_put_check(struct batch *batch, uint32_t process_id, enum heap_error kind, bool is_active)
{
    PUT(batch, PUT_CHECK, NUMBER(process_id), TEXT(heap_error_names[kind]), NUMBER(is_active));
}

static bool read_error(sqlite3_stmt *row, void *rows)
{
    enum { KIND, PROCESS, NUMBER, STACK, ALLOCATED, FREED, COUNT, MS, ADDRESS, DETAIL };
    enum heap_error kind = column_enum(row, KIND, heap_error_names, HEAP_ERRORS, HEAP_ERRORS);

    if (kind == HEAP_ERRORS || !column_text(row, DETAIL))
        return false;
    *VECTOR_ADD((struct error_rows *)rows) = (struct error_row){
        .process_id = column_u32(row, PROCESS),
        .number = column_u32(row, NUMBER),
        .kind = kind,
        .stack_id = column_u32(row, STACK),
        .allocated_stack_id = column_u32(row, ALLOCATED),
        .freed_stack_id = column_u32(row, FREED),
        .count = column_u64(row, COUNT),
        .ms = column_i64(row, MS),
        .address = column_u64(row, ADDRESS),
        .detail = text_copy(column_text(row, DETAIL)),
    };
    return true;
}

static bool read_check(sqlite3_stmt *row, void *watched)
{
    *(unsigned *)watched |= 1U << column_enum(row, 0, heap_error_names, HEAP_ERRORS, HEAP_ERRORS);
    return true;
}

bool error_rows_load(struct error_rows *rows, unsigned *watched, struct recording *recording,
                     const struct process *process, struct error *error)
{
    return database_select(&recording->database,
                           "SELECT kind, process_id, number, stack_id, allocated_stack_id, freed_stack_id, count, ms,"
                           " address, detail FROM main.errors WHERE process_id = ? ORDER BY number",
                           process->row.id, read_error, rows, error) &&
           database_select(&recording->database, "SELECT kind FROM main.checks WHERE process_id = ? AND active",
                           process->row.id, read_check, watched, error);
}
