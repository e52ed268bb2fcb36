#include "store/tables/resident.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

enum { COLUMN_KIND, COLUMN_NAME, COLUMN_STACK, COLUMN_MS, COLUMN_BLOCKS, COLUMN_BYTES, COLUMN_RESIDENT };

static const char *const kind_names[RESIDENT_KINDS] = {"blocks", "free",     "pinned",  "threads", "ended_threads",
                                                       "shared", "segments", "globals", "objects"};

void batch_put_resident(struct batch *batch, uint32_t process_id, enum resident_kind kind, const char *name,
                        uint32_t stack_id, const struct resident_point *point)
{
    PUT(batch, PUT_RESIDENT, NUMBER(process_id), TEXT(kind_names[kind]), TEXT(name), NUMBER(stack_id),
        NUMBER(point->ms), NUMBER(point->blocks), NUMBER(point->bytes), NUMBER(point->resident_bytes));
}

static bool read_point(sqlite3_stmt *row, void *context)
{
    struct resident_table *table = context;
    const char *name = column_text(row, COLUMN_NAME);
    uint32_t stack_id = column_u32(row, COLUMN_STACK);
    enum resident_kind kind = column_enum(row, COLUMN_KIND, kind_names, RESIDENT_KINDS, RESIDENT_KINDS);

    if (!column_text(row, COLUMN_KIND) || !name)
        return false;
    /* A later memtrack may know more kinds. */
    if (kind == RESIDENT_KINDS)
        return true;
    struct resident_series *series = table->count ? &table->items[table->count - 1] : NULL;
    if (!series || series->kind != kind || series->stack_id != stack_id || strcmp(series->name, name) != 0) {
        series = VECTOR_ADD(table);
        *series = (struct resident_series){.kind = kind, .name = text_copy(name), .stack_id = stack_id};
        series->segment = column_enum(row, COLUMN_NAME, segment_kind_names, SEGMENT_KINDS, SEGMENT_SYSV);
    }
    *VECTOR_ADD(&series->points) =
        (struct resident_point){column_i64(row, COLUMN_MS), column_u64(row, COLUMN_BLOCKS),
                                column_u64(row, COLUMN_BYTES), column_u64(row, COLUMN_RESIDENT)};
    return true;
}

bool resident_table_load(struct resident_table *table, struct recording *recording, const struct process *process,
                         struct error *error)
{
    return schema_select_optional(&recording->database, "resident",
                                  "SELECT kind, name, stack_id, ms, blocks, bytes, resident_bytes FROM main.resident"
                                  " WHERE process_id = ? ORDER BY kind, name, stack_id, ms",
                                  process->row.id, read_point, table, error);
}

void resident_table_deinit(struct resident_table *table)
{
    VECTOR_EACH (series, table) {
        free(series->name);
        VECTOR_FREE(&series->points);
    }
    VECTOR_FREE(table);
}
