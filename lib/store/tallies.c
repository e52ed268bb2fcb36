#include "store/pages.h"
#include "store/select.h"

struct visit {
    const struct process *process;
    tally_visitor *visitor;
    void *context;
    struct unpacked_columns page;
    uint64_t visited;
};

static bool read_page(sqlite3_stmt *row, void *context)
{
    struct visit *visit = context;
    const struct process *process = visit->process;
    uint64_t count = column_count(row, 1);
    struct tally tally = {0};

    if (column_count(row, 0) * TALLIES_PER_PAGE != visit->visited || count > TALLIES_PER_PAGE ||
        !tally_page_unpack(&visit->page, column_blob(row, 2)))
        return false;
    for (uint64_t index = 0; index < count; index++) {
        if (!tally_page_next(&visit->page, process->heaps.items, process->heaps.count, &tally) ||
            tally.key.thread - 1 >= process->threads.count)
            return false;
        visit->visitor(&tally, visit->context);
    }
    visit->visited += count;
    return !columns_failed(&visit->page);
}

bool recording_visit_tallies(struct recording *recording, const struct process *process, tally_visitor *visit,
                             void *context, struct error *error)
{
    struct visit state = {.process = process, .visitor = visit, .context = context};
    bool read =
        select_rows(recording, "SELECT page, count, data FROM main.tally_pages WHERE process_id = ? ORDER BY page",
                    process->row.id, read_page, &state, error);

    columns_deinit(&state.page);
    return read;
}

static void keep_key(const struct tally *tally, void *context)
{
    struct tally_keys *keys = context;

    *VECTOR_ADD(keys) = tally->key;
}

bool recording_load_tally_keys(struct recording *recording, const struct process *process, struct tally_keys *keys,
                               struct error *error)
{
    keys->count = 0;
    return recording_visit_tallies(recording, process, keep_key, keys, error);
}
