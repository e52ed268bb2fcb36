#include "store/format/database.h"
#include "store/pages.h"

struct visit {
    const struct process *process;
    counter_set_visitor *visitor;
    void *context;
    struct unpacked_columns page;
    uint64_t visited;
};

static bool read_page(sqlite3_stmt *row, void *context)
{
    struct visit *visit = context;
    const struct process *process = visit->process;
    uint64_t count = column_count(row, 1);
    struct counter_set counter_set = {0};

    if (column_count(row, 0) * COUNTER_SETS_PER_PAGE != visit->visited || count > COUNTER_SETS_PER_PAGE ||
        !counter_set_page_unpack(&visit->page, column_blob(row, 2)))
        return false;
    for (uint64_t index = 0; index < count; index++) {
        if (!counter_set_page_next(&visit->page, process->heaps.items, process->heaps.count, &counter_set) ||
            counter_set.key.thread - 1 >= process->threads.count)
            return false;
        visit->visitor(&counter_set, visit->context);
    }
    visit->visited += count;
    return !columns_failed(&visit->page);
}

bool recording_visit_counter_sets(struct recording *recording, const struct process *process,
                                  counter_set_visitor *visit, void *context, struct error *error)
{
    struct visit state = {.process = process, .visitor = visit, .context = context};
    bool read =
        select_rows(recording, "SELECT page, count, data FROM main.tally_pages WHERE process_id = ? ORDER BY page",
                    process->row.id, read_page, &state, error);

    columns_deinit(&state.page);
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
