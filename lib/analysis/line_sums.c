#include "analysis/line_sums.h"

void line_sums_add(struct line_sums *sums, struct analysis *analysis, uint32_t stack_id, uint64_t bytes)
{
    if (!bytes || !stack_id || stack_id >= analysis->stacks.nodes.count)
        return;
    uint32_t site_id = attribution_find_user_line(analysis->attribution, stack_id).site_id;
    struct line_sum *sum = VECTOR_FOR_KEY(&sums->sums, &sums->numbers, site_id);
    sum->bytes += bytes;
    if (bytes > sum->stack_bytes) {
        sum->stack_id = stack_id;
        sum->stack_bytes = bytes;
    }
}

struct line_sum line_sums_find_largest(const struct line_sums *sums)
{
    struct line_sum largest = {0};

    VECTOR_EACH (sum, &sums->sums)
        if (sum->bytes > largest.bytes)
            largest = *sum;
    return largest;
}

void line_sums_deinit(struct line_sums *sums)
{
    VECTOR_FREE(&sums->sums);
    map_deinit(&sums->numbers);
}

struct peak_search {
    struct line_sums *sums;
    struct analysis *analysis;
    uint32_t heap;
    bool only_freed;
};

static void add_counter_set(const struct counter_set *counter_set, void *context)
{
    const struct peak_search *search = context;
    uint64_t kept = search->only_freed ? MIN(counter_set->live_bytes, counter_set->peak_bytes) : 0;

    if (counter_set->key.heap == search->heap && counter_set->peak_bytes > kept &&
        counter_set->key.stack_id < search->analysis->stacks.nodes.count &&
        !attribution_is_import(search->analysis->attribution, counter_set->key.stack_id))
        line_sums_add(search->sums, search->analysis, counter_set->key.stack_id, counter_set->peak_bytes - kept);
}

bool line_sums_find_at_peak(struct line_sum *largest, struct analysis *analysis, const struct process *process,
                            const struct heap_row *heap, bool only_freed, struct error *error)
{
    CLEANUP(line_sums_deinit) struct line_sums sums = {0};
    struct peak_search search = {&sums, analysis, heap->number, only_freed};

    if (!recording_visit_counter_sets(analysis->recording, process, add_counter_set, &search, error))
        return false;
    *largest = line_sums_find_largest(&sums);
    return true;
}
