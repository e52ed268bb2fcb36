#include "store/tables/memory_history.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

enum { FIRST_PART_COLUMN = 5 }; /* in the table `memory`, not counting process_id and pid */

const char *const memory_part_names[MEMORY_PARTS] = {
    "heap_live", "allocator_free", "pool_free", "mmap",          "file",     "shared",
    "stacks",    "data",           "earlier",   "copy_on_write", "memtrack", "unexplained",
};

void batch_put_jemalloc(struct batch *batch, uint32_t process_id, const struct jemalloc_row *row)
{
    struct batch_value values[2 + JEMALLOC_FIGURES] = {NUMBER(process_id), NUMBER(row->ms)};

    for (size_t figure = 0; figure < JEMALLOC_FIGURES; figure++)
        values[2 + figure] = NUMBER(row->bytes[figure]);
    batch_encode(&batch->bytes, PUT_JEMALLOC, values, ARRAY_LENGTH(values));
}

void batch_put_memory(struct batch *batch, const struct memory_row *memory)
{
    struct batch_value values[1 + FIRST_PART_COLUMN + MEMORY_PARTS] = {
        NUMBER(memory->process_id),    NUMBER(memory->ms),          NUMBER(memory->rss), NUMBER(memory->pss),
        NUMBER(memory->mmap_reserved), NUMBER(memory->glibc_arenas)};

    for (size_t part = 0; part < MEMORY_PARTS; part++)
        values[1 + FIRST_PART_COLUMN + part] = NUMBER(memory->parts[part]);
    batch_encode(&batch->bytes, PUT_MEMORY, values, ARRAY_LENGTH(values));
}

void batch_put_unexplained(struct batch *batch, uint32_t process_id, const struct unexplained_row *range)
{
    PUT(batch, PUT_UNEXPLAINED, NUMBER(process_id), NUMBER(range->ms), NUMBER(range->start), NUMBER(range->end),
        NUMBER(range->bytes));
}

void batch_put_pins(struct batch *batch, uint32_t process_id, const struct pin_row *pins, size_t count)
{
    for (const struct pin_row *pin = pins; pin < pins + count; pin++)
        PUT(batch, PUT_PIN, NUMBER(process_id), NUMBER(pin->ms), NUMBER(pin->stack_id), NUMBER(pin->blocks),
            NUMBER(pin->bytes));
}

static bool read_sample(sqlite3_stmt *row, void *context)
{
    struct memory_history *history = context;
    struct memory_row *sample = VECTOR_ADD(&history->samples);

    *sample = (struct memory_row){.ms = column_i64(row, 0),
                                  .rss = column_u64(row, 1),
                                  .pss = column_u64(row, 2),
                                  .mmap_reserved = column_u64(row, 3),
                                  .glibc_arenas = column_u64(row, 4)};
    for (int part = 0; part < MEMORY_PARTS; part++)
        sample->parts[part] = column_u64(row, FIRST_PART_COLUMN + part);
    return sample->ms >= 0;
}

static bool read_range(sqlite3_stmt *row, void *context)
{
    *VECTOR_ADD(&((struct memory_history *)context)->ranges) =
        (struct unexplained_row){column_i64(row, 0), column_u64(row, 1), column_u64(row, 2), column_u64(row, 3)};
    return true;
}

static bool read_pin(sqlite3_stmt *row, void *context)
{
    *VECTOR_ADD(&((struct memory_history *)context)->pins) =
        (struct pin_row){column_i64(row, 0), column_u32(row, 1), column_u64(row, 2), column_u64(row, 3)};
    return true;
}

static bool read_jemalloc(sqlite3_stmt *row, void *context)
{
    struct jemalloc_row *figures = VECTOR_ADD(&((struct memory_history *)context)->jemalloc);

    figures->ms = column_i64(row, 0);
    for (int figure = 0; figure < JEMALLOC_FIGURES; figure++)
        figures->bytes[figure] = column_u64(row, 1 + figure);
    return true;
}

bool memory_history_load(struct memory_history *history, struct recording *recording, const struct process *process,
                         struct error *error)
{
    static const char jemalloc[] = "SELECT ms, allocated, active, metadata, resident, retained FROM main.jemalloc"
                                   " WHERE process_id = ? ORDER BY ms";
    static const char samples[] = "SELECT ms, rss, pss, mmap_reserved, glibc_arenas, " SCHEMA_MEMORY_PARTS(
        "") " FROM main.memory WHERE process_id = ? ORDER BY ms";
    static const char ranges[] = "SELECT ms, start_address, end_address, bytes FROM main.unexplained"
                                 " WHERE process_id = ? ORDER BY ms, bytes DESC";
    static const char pins[] = "SELECT ms, stack_id, blocks, bytes FROM main.pins WHERE process_id = ?";

    return database_select(&recording->database, jemalloc, process->row.id, read_jemalloc, history, error) &&
           database_select(&recording->database, samples, process->row.id, read_sample, history, error) &&
           database_select(&recording->database, ranges, process->row.id, read_range, history, error) &&
           database_select(&recording->database, pins, process->row.id, read_pin, history, error) &&
           resident_table_load(&history->resident, recording, process, error);
}

void memory_history_deinit(struct memory_history *history)
{
    VECTOR_FREE(&history->samples);
    VECTOR_FREE(&history->ranges);
    VECTOR_FREE(&history->pins);
    VECTOR_FREE(&history->jemalloc);
    resident_table_deinit(&history->resident);
}

struct timeline_loading {
    struct timeline *timeline;
    const struct process *process;
};

static bool read_point(sqlite3_stmt *row, void *context)
{
    struct timeline_loading *loading = context;
    const char *name = column_text(row, 0);

    /* A point may be committed ahead of its heap's row. */
    VECTOR_EACH (heap, &loading->process->heaps)
        if (heap_has_name(heap, name))
            *VECTOR_ADD(loading->timeline) = (struct timeline_row){
                heap->process_id,   heap->name,         column_i64(row, 1), column_u64(row, 2), column_u64(row, 3),
                column_u64(row, 4), column_u64(row, 5), column_u64(row, 6), column_i64(row, 7)};
    return true;
}

bool timeline_load(struct timeline *timeline, struct recording *recording, const struct process *process,
                   struct error *error)
{
    return database_select(&recording->database,
                           "SELECT heap, ms, live_blocks, live_bytes, peak_bytes, allocs, bytes,"
                           " coalesce(reserved_bytes, -1) FROM main.timeline WHERE process_id = ? ORDER BY ms, rowid",
                           process->row.id, read_point, &(struct timeline_loading){timeline, process}, error);
}
