#include "store/tables/oom_history.h"

#include <sys/param.h>

#include "store/batch_encoding.h"
#include "store/format/database.h"

static const char *const killer_names[KILLERS] = {[KILLER_OTHER] = "other", [KILLER_OOM] = "oom"};

/* A size that came from a negative number would be one again in SQL. */
void batch_put_failure(struct batch *batch, const struct heap_row *heap, const struct failure_row *row)
{
    PUT(batch, PUT_FAILURE, NUMBER(heap->process_id), NUMBER(row->number), text(heap->name), NUMBER(row->stack_id),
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
    PUT(batch, PUT_KILL, NUMBER(process_id), text(killer_names[row->killer]), NUMBER(row->ms), NUMBER(row->rss),
        NUMBER(row->limit_bytes));
}

struct loading {
    struct oom_history *oom_history;
    const struct process *process;
};

static bool read_failure(sqlite3_stmt *row, void *context)
{
    enum { HEAP, NUMBER, STACK, RESERVATION, COUNT, RECOVERED, BYTES, MS };
    struct loading *loading = context;
    const char *name = (const char *)sqlite3_column_text(row, HEAP);

    /* A failure may be committed ahead of its heap's row. */
    VECTOR_EACH (heap, &loading->process->heaps) {
        if (!name || strcmp(heap->name, name) != 0)
            continue;
        *VECTOR_ADD(&loading->oom_history->failures) = (struct failure_row){
            .number = column_id(row, NUMBER),
            .heap = heap->number,
            .stack_id = column_id(row, STACK),
            .is_reservation = sqlite3_column_int(row, RESERVATION),
            .count = column_count(row, COUNT),
            .recovered = column_count(row, RECOVERED),
            .bytes = column_count(row, BYTES),
            .ms = sqlite3_column_int64(row, MS),
        };
    }
    return true;
}

static bool read_high_water(sqlite3_stmt *row, void *context)
{
    struct high_water_row *mark = VECTOR_ADD(&((struct oom_history *)context)->high_water);

    *mark = (struct high_water_row){column_id(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                                    column_count(row, 3)};
    return mark->started_ms >= 0 && mark->started_ms <= mark->ended_ms;
}

static bool read_kill(sqlite3_stmt *row, void *context)
{
    struct oom_history *oom_history = context;
    const char *name = (const char *)sqlite3_column_text(row, 0);

    oom_history->was_killed = true;
    oom_history->kill =
        (struct kill_row){KILLER_UNKNOWN, sqlite3_column_int64(row, 1), column_count(row, 2), column_count(row, 3)};
    for (enum killer killer = KILLER_OTHER; name && killer < KILLERS; killer++)
        if (strcmp(killer_names[killer], name) == 0)
            oom_history->kill.killer = killer;
    return true;
}

bool oom_history_load(struct oom_history *oom_history, struct recording *recording, const struct process *process,
                      struct error *error)
{
    uint32_t id = process->row.id;

    return select_later_rows(recording, "failures",
                             "SELECT heap, number, stack_id, reservation, count, recovered, bytes, ms"
                             " FROM main.failures WHERE process_id = ? ORDER BY number",
                             id, read_failure, &(struct loading){oom_history, process}, error) &&
           select_later_rows(recording, "high_water",
                             "SELECT number, started_ms, ended_ms, rss FROM main.high_water WHERE process_id = ?"
                             " ORDER BY number",
                             id, read_high_water, oom_history, error) &&
           select_later_rows(recording, "kills",
                             "SELECT killer, ms, rss, limit_bytes FROM main.kills WHERE process_id = ?", id, read_kill,
                             oom_history, error);
}

void oom_history_deinit(struct oom_history *oom_history)
{
    VECTOR_FREE(&oom_history->failures);
    VECTOR_FREE(&oom_history->high_water);
}
