#include "store/tables/oom_history.h"

#include "store/batch_encoding.h"
#include "store/format/sqlite.h"

static const char *const killer_names[KILLERS] = {[KILLER_OTHER] = "other", [KILLER_OOM] = "oom"};

/* The size is limited to INT64_MAX, since a program may ask for (size_t)-1 bytes, which SQL would show as negative. */
void batch_put_failure(struct batch *batch, const struct heap_row *heap, const struct failure_row *row)
{
    PUT(batch, PUT_FAILURE, NUMBER(heap->process_id), NUMBER(row->number), TEXT(heap->name), NUMBER(row->stack_id),
        NUMBER(row->is_reservation), NUMBER(row->count), NUMBER(row->recovered), NUMBER(MIN(row->bytes, INT64_MAX)),
        NUMBER(row->ms));
}

void batch_put_high_water(struct batch *batch, uint32_t process_id, const struct high_water_row *row)
{
    PUT(batch, PUT_HIGH_WATER, NUMBER(process_id), NUMBER(row->number), NUMBER(row->started_ms), NUMBER(row->ended_ms),
        NUMBER(row->rss));
}

void batch_put_kill(struct batch *batch, uint32_t process_id, const struct kill_row *row)
{
    PUT(batch, PUT_KILL, NUMBER(process_id), TEXT(killer_names[row->killer]), NUMBER(row->ms), NUMBER(row->rss),
        NUMBER(row->limit_bytes));
}

struct loading {
    struct oom_history *history;
    const struct process *process;
};

static bool read_failure(sqlite3_stmt *row, void *context)
{
    enum { HEAP, NUMBER, STACK, RESERVATION, COUNT, RECOVERED, BYTES, MS };
    struct loading *loading = context;

    /* A failure may be committed ahead of its heap's row. */
    VECTOR_EACH (heap, &loading->process->heaps)
        if (heap_has_name(heap, column_text(row, HEAP)))
            *VECTOR_ADD(&loading->history->failures) = (struct failure_row){
                .number = column_u32(row, NUMBER),
                .heap = heap->number,
                .stack_id = column_u32(row, STACK),
                .is_reservation = sqlite3_column_int(row, RESERVATION),
                .count = column_u64(row, COUNT),
                .recovered = column_u64(row, RECOVERED),
                .bytes = column_u64(row, BYTES),
                .ms = column_i64(row, MS),
            };
    return true;
}

static bool read_high_water(sqlite3_stmt *row, void *context)
{
    struct high_water_row *rise = VECTOR_ADD(&((struct oom_history *)context)->high_water);

    *rise = (struct high_water_row){column_u32(row, 0), column_i64(row, 1), column_i64(row, 2), column_u64(row, 3)};
    return rise->started_ms >= 0 && rise->started_ms <= rise->ended_ms;
}

static bool read_kill(sqlite3_stmt *row, void *context)
{
    struct oom_history *history = context;
    enum killer killer = column_enum(row, 0, killer_names, KILLERS, KILLER_UNKNOWN);

    history->was_killed = true;
    history->kill = (struct kill_row){killer, column_i64(row, 1), column_u64(row, 2), column_u64(row, 3)};
    return true;
}

bool oom_history_load(struct oom_history *history, struct recording *recording, const struct process *process,
                      struct error *error)
{
    uint32_t id = process->row.id;

    return schema_select_optional(&recording->database, "failures",
                                  "SELECT heap, number, stack_id, reservation, count, recovered, bytes, ms"
                                  " FROM main.failures WHERE process_id = ? ORDER BY number",
                                  id, read_failure, &(struct loading){history, process}, error) &&
           schema_select_optional(&recording->database, "high_water",
                                  "SELECT number, started_ms, ended_ms, rss FROM main.high_water WHERE process_id = ?"
                                  " ORDER BY number",
                                  id, read_high_water, history, error) &&
           schema_select_optional(&recording->database, "kills",
                                  "SELECT killer, ms, rss, limit_bytes FROM main.kills WHERE process_id = ?", id,
                                  read_kill, history, error);
}

void oom_history_deinit(struct oom_history *history)
{
    VECTOR_FREE(&history->failures);
    VECTOR_FREE(&history->high_water);
}
