#include "analysis/reports/modules.h"

struct listing {
    struct analysis *analysis;
    struct module_uses *uses;
    struct map use_by_key; /* by process id and binary id; see VECTOR_FOR_KEY */
};

static void add_load(struct listing *listing, const struct process *process, const struct module_row *load)
{
    struct analysis *analysis = listing->analysis;

    if ((analysis->passing_binaries && !analysis->passing_binaries[load->binary_id]) ||
        !filter_overlaps(&analysis->filter, load->loaded_ms, load->unloaded_ms))
        return;
    struct module_use *use =
        VECTOR_FOR_KEY(listing->uses, &listing->use_by_key, map_key_of_pair(process->row.id, load->binary_id));
    if (!use->loads) {
        *use = (struct module_use){
            .process = process,
            .binary = &analysis->recording->binaries.items[load->binary_id - 1],
            .loaded_ms = load->loaded_ms,
            .stack_id = load->stack_id,
            .heap = analysis->filter.heap ? analysis->filter.heap : process->heaps.items[HEAP_MALLOC].name,
            .has_mmap = filter_has_heap(&analysis->filter, &process->heaps.items[HEAP_MMAP]),
        };
        if (!attribution_find_opener(analysis->attribution, load->stack_id, &use->opener))
            use->opener = (struct frame_position){0};
    }
    use->loads++;
    use->unloaded_ms = load->unloaded_ms;
}

static void add_figures(struct listing *listing, const struct group *row, const char *heap)
{
    uint32_t binary_id = attribution_find_owner(listing->analysis->attribution, row->stack_id).binary_id;
    uint32_t number = map_get(&listing->use_by_key, map_key_of_pair(row->process->row.id, binary_id));

    if (!number)
        return; /* code outside any module */
    struct module_use *use = &listing->uses->items[number - 1];
    if (strcmp(heap, use->heap) == 0)
        memcpy(use->figures, row->figures, sizeof use->figures);
    if (process_find_heap(row->process, heap)->traits.holds_ranges)
        use->mmap_bytes = row->figures[FIGURE_BYTES];
}

bool modules_list(struct analysis *analysis, struct module_uses *uses, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = analysis, .query = {.by = BY_MODULE, .processes_apart = true}};
    struct listing listing = {.analysis = analysis, .uses = uses};

    if (!groups_add_all(&groups, error))
        return false;
    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process))
            VECTOR_EACH (load, &process->modules)
                add_load(&listing, process, load);
    VECTOR_EACH (row, &groups.rows)
        add_figures(&listing, row, groups.totals.items[row->total].heap);
    map_deinit(&listing.use_by_key);
    return true;
}

int64_t modules_last_opened_ms(struct analysis *analysis)
{
    int64_t last_ms = 0;

    VECTOR_EACH (process, &analysis->recording->processes)
        VECTOR_EACH (load, &process->modules)
            if (load->stack_id && load->loaded_ms > last_ms && filter_has_process(&analysis->filter, process))
                last_ms = load->loaded_ms;
    return last_ms;
}
