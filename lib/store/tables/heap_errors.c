#include "store/tables/heap_errors.h"

#include "base/text.h"
#include "store/batch_encoding.h"
#include "store/format/database.h"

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
    PUT(batch, PUT_ERROR, NUMBER(row->process_id), NUMBER(row->number), text(heap_error_names[row->kind]),
        NUMBER(row->stack_id), NUMBER(row->allocated_stack_id), NUMBER(row->freed_stack_id), NUMBER(row->count),
        NUMBER(row->ms), NUMBER(row->address), text(row->detail));
}

void batch_put_check(struct batch *batch, uint32_t process_id, enum heap_error kind, bool is_active)
{
    PUT(batch, PUT_CHECK, NUMBER(process_id), text(heap_error_names[kind]), NUMBER(is_active));
}

static enum heap_error read_kind(sqlite3_stmt *row)
{
    const char *name = (const char *)sqlite3_column_text(row, 0);
    enum heap_error kind = 0;

    while (kind < HEAP_ERRORS && (!name || strcmp(heap_error_names[kind], name) != 0))
        kind++;
    return kind;
}

static bool read_error(sqlite3_stmt *row, void *rows)
{
    enum { KIND, PROCESS, NUMBER, STACK, ALLOCATED, FREED, COUNT, MS, ADDRESS, DETAIL };

    if (read_kind(row) == HEAP_ERRORS || !sqlite3_column_text(row, DETAIL))
        return false;
    *VECTOR_ADD((struct error_rows *)rows) = (struct error_row){
        .process_id = column_id(row, PROCESS),
        .number = column_id(row, NUMBER),
        .kind = read_kind(row),
        .stack_id = column_id(row, STACK),
        .allocated_stack_id = column_id(row, ALLOCATED),
        .freed_stack_id = column_id(row, FREED),
        .count = column_count(row, COUNT),
        .ms = sqlite3_column_int64(row, MS),
        .address = column_count(row, ADDRESS),
        .detail = text_copy((const char *)sqlite3_column_text(row, DETAIL)),
    };
    return true;
}

static bool read_check(sqlite3_stmt *row, void *watched)
{
    *(unsigned *)watched |= 1U << read_kind(row);
    return true;
}

bool heap_errors_load(struct error_rows *rows, unsigned *watched, struct recording *recording,
                      const struct process *process, struct error *error)
{
    return select_rows(recording,
                       "SELECT kind, process_id, number, stack_id, allocated_stack_id, freed_stack_id, count, ms,"
                       " address, detail FROM main.errors WHERE process_id = ? ORDER BY number",
                       process->row.id, read_error, rows, error) &&
           select_rows(recording, "SELECT kind FROM main.checks WHERE process_id = ? AND active", process->row.id,
                       read_check, watched, error);
}
