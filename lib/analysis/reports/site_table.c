#include "analysis/reports/site_table.h"

#include "analysis/groups.h"

static void put_site(struct batch *batch, const struct groups *sites, const struct group *site)
{
    struct frame owner = analysis_owner_frame(sites->analysis, site->stack_id);

    batch_put_site(batch, &(struct site_row){
                              .process_id = site->process->row.id,
                              .heap = sites->totals.items[site->total].heap,
                              .module = owner.module,
                              .module_path = owner.module_path,
                              .function = owner.function,
                              .file = owner.file,
                              .line = owner.line,
                              .offset = owner.offset,
                              .stack_id = site->stack_id,
                              .allocs = site->figures[FIGURE_ALLOCS],
                              .bytes = site->figures[FIGURE_BYTES],
                              .live_blocks = site->figures[FIGURE_LIVE_BLOCKS],
                              .live_bytes = site->figures[FIGURE_LIVE_BYTES],
                          });
}

bool site_table_fill(struct recording *recording, const uint32_t *process_ids, size_t count, struct batch *batch,
                     struct error *error)
{
    CLEANUP(wrappers_deinit) struct wrappers wrappers = {0};

    wrappers_add_built_in(&wrappers);
    CLEANUP(cleanup_analysis)
    struct analysis *analysis = analysis_create(recording, &wrappers, &(struct filter){0}, error);
    CLEANUP(groups_deinit)
    struct groups sites = {.analysis = analysis, .query = {.by = BY_SITE, .weight = FIGURE_BYTES}};
    if (!analysis)
        return false;
    for (const uint32_t *id = process_ids; id < process_ids + count; id++) {
        const struct process *process = recording_find_process(recording, *id);

        if (!process)
            return error_set(error, "%s has no process image %u", recording->path, *id);
        if (!groups_add_process(&sites, process, error))
            return false;
        batch_clear_sites(batch, *id);
    }
    VECTOR_EACH (site, &sites.rows)
        put_site(batch, &sites, site);
    return true;
}
