#include "analysis/groups.h"

#include "analysis/window.h"
#include "store/tables/dropped_events.h"

/* Where the counter sets of one heap of the process go. */
struct destination {
    bool wanted;
    uint32_t total;
    uint32_t scope; /* only counter sets with the same scope can share a row */
};

struct group_builder {
    struct groups *groups;
    const struct process *process;
    bool damaged;
    counter_set_router *route;
    void *context;
    uint32_t next_number;
    struct destination destinations[]; /* by heap */
};

static bool in_population(enum population population, const struct counter_set *counter_set)
{
    switch (population) {
    case ALL_BLOCKS:
        return counter_set->allocs;
    case LIVE_BLOCKS:
        return counter_set->live_blocks;
    case PEAK_BLOCKS:
        return counter_set->peak_blocks;
    default:
        return counter_set->allocs || counter_set->peak_blocks;
    }
}

static uint32_t identity_in_scope(struct analysis *analysis, enum grouping by, const struct counter_set_key *key,
                                  const struct owner *owner)
{
    const uint32_t identities[GROUPING_COUNT] = {
        [BY_SITE] = owner->site_id, [BY_MODULE] = owner->binary_id, [BY_FUNCTION] = owner->function_id,
        [BY_STACK] = key->stack_id, [BY_THREAD] = key->thread,
    };

    if (by == BY_COMPONENT)
        return attribution_find_component(analysis->attribution, owner->position, NULL);
    return by == BY_PYTHON ? attribution_find_python(analysis->attribution, key->stack_id).site_id : identities[by];
}

uint32_t groups_identify(struct analysis *analysis, enum grouping by, const struct counter_set_key *key)
{
    struct owner owner = attribution_find_owner(analysis->attribution, key->stack_id);

    return identity_in_scope(analysis, by, key, &owner);
}

static uint32_t find_row(const struct group_builder *builder, const struct counter_set_key *key,
                         const struct owner *owner, uint8_t label)
{
    struct groups *groups = builder->groups;
    const struct destination *destination = &builder->destinations[key->heap];
    uint32_t identity = identity_in_scope(groups->analysis, groups->query.by, key, owner);
    uint64_t row_key = map_key_of_pair(destination->scope, identity ^ (uint32_t)label << (32 - GROUP_LABEL_BITS));
    uint32_t number = map_get(&groups->row_by_key, row_key);

    if (number)
        return number - 1;
    uint32_t id = (uint32_t)groups->rows.count;
    *VECTOR_ADD(&groups->rows) = (struct group){
        .id = id,
        .label = label,
        .process = builder->process,
        .pid = builder->process->row.pid,
        .rank = builder->process->row.rank,
        .host = builder->process->row.host,
        .total = destination->total,
        .thread = key->thread,
        .stack_id = key->stack_id,
        /* A Python line may have rows in several heaps. Blocks rank before mappings, which are often only reserved. */
        .tier = groups->query.by == BY_PYTHON && groups->totals.items[destination->total].is_mappings,
    };
    groups->totals.items[destination->total].row_count++;
    map_put(&groups->row_by_key, row_key, (uint32_t)groups->rows.count);
    return id;
}

/* Most stacks belong to only one row. Those are looked up in an array, which is much faster than a map. */
static uint64_t *find_stack_weight(struct groups *groups, uint32_t row, uint32_t stack_id)
{
    uint32_t first = groups->first_weights[stack_id];
    uint32_t number = first;

    if (first && groups->weights.items[first - 1].row != row)
        number = map_get(&groups->other_weights, map_key_of_pair(row, stack_id));
    if (!number) {
        *VECTOR_ADD(&groups->weights) = (struct stack_weight){.row = row, .stack_id = stack_id};
        number = (uint32_t)groups->weights.count;
        if (first)
            map_put(&groups->other_weights, map_key_of_pair(row, stack_id), number);
        else
            groups->first_weights[stack_id] = number;
    }
    return &groups->weights.items[number - 1].weight;
}

static void add_size(struct groups *groups, struct group *row, const struct counter_set *counter_set)
{
    for (uint32_t link = row->first_size; link; link = groups->sizes.items[link - 1].next) {
        if (groups->sizes.items[link - 1].size_class == counter_set->key.size_class) {
            groups->sizes.items[link - 1].allocs += counter_set->allocs;
            return;
        }
    }
    *VECTOR_ADD(&groups->sizes) =
        (struct size_count){counter_set->allocs, row->first_size, counter_set->key.size_class};
    row->first_size = (uint32_t)groups->sizes.count;
}

/* Forgets what a row's processes do not have in common. Hosts are interned, so their pointers can be compared. */
static void span_process(struct group *row, const struct process_row *process)
{
    row->process = NULL;
    if (row->pid != process->pid || row->host != process->host)
        row->pid = 0;
    if (row->rank != process->rank)
        row->rank = STORE_UNKNOWN;
    if (row->host != process->host)
        row->host = NULL;
}

static void add_to_row(const struct group_builder *builder, uint32_t index, const struct counter_set *counter_set)
{
    struct groups *groups = builder->groups;
    struct group *row = &groups->rows.items[index];
    struct heap_total *total = &groups->totals.items[row->total];
    const uint64_t figures[FIGURE_COUNT] = {
        [FIGURE_ALLOCS] = counter_set->allocs,           [FIGURE_BYTES] = counter_set->bytes,
        [FIGURE_SHORT_LIVED] = counter_set->short_lived, [FIGURE_NANOSECONDS] = counter_set->nanoseconds,
        [FIGURE_LIVE_BLOCKS] = counter_set->live_blocks, [FIGURE_LIVE_BYTES] = counter_set->live_bytes,
        [FIGURE_PEAK_BLOCKS] = counter_set->peak_blocks, [FIGURE_PEAK_BYTES] = counter_set->peak_bytes,
    };

    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        row->figures[figure] += figures[figure];
        total->figures[figure] += figures[figure];
        total->pooled[figure] += counter_set->key.pool ? figures[figure] : 0;
    }
    total->sizes[counter_set->key.size_class] += counter_set->allocs;
    if (groups->query.with_sizes)
        add_size(groups, row, counter_set);
    if (row->process != builder->process)
        span_process(row, &builder->process->row);
    uint64_t *weight = find_stack_weight(groups, index, counter_set->key.stack_id);
    *weight += figures[groups->query.weight];
    if (*weight > row->stack_weight || !row->stack_weight) {
        row->stack_weight = *weight;
        row->stack_id = counter_set->key.stack_id;
        row->pool = counter_set->key.pool ? builder->process->heaps.items[counter_set->key.pool].name : NULL;
    }
}

struct group *groups_place(struct group_builder *builder, const struct counter_set *counter_set, uint8_t label)
{
    struct owner owner;

    if (!builder->destinations[counter_set->key.heap].wanted ||
        !in_population(builder->groups->query.about, counter_set) ||
        !analysis_has_stack(builder->groups->analysis, counter_set->key.stack_id, &owner))
        return NULL;
    uint32_t index = find_row(builder, &counter_set->key, &owner, label);
    add_to_row(builder, index, counter_set);
    return &builder->groups->rows.items[index];
}

static void add_counter_set(const struct counter_set *counter_set, void *context)
{
    struct group_builder *builder = context;

    if (counter_set->key.stack_id >= builder->groups->analysis->stacks.nodes.count)
        builder->damaged = true;
    else if (builder->route)
        builder->route(builder, counter_set, builder->next_number, builder->context);
    else
        groups_place(builder, counter_set, 0);
    builder->next_number++;
}

static uint32_t find_total(struct groups *groups, const struct process *process, const struct heap_row *heap)
{
    bool apart = groups->query.processes_apart;

    for (size_t index = 0; !apart && index < groups->totals.count; index++)
        if (strcmp(groups->totals.items[index].heap, heap->name) == 0)
            return (uint32_t)index;
    *VECTOR_ADD(&groups->totals) = (struct heap_total){
        .heap = heap->name, .is_mappings = heap->kind == HEAP_KIND_MAPPINGS, .process = apart ? process : NULL};
    return (uint32_t)groups->totals.count - 1;
}

static struct destination find_destination(struct groups *groups, const struct process *process,
                                           const struct heap_row *heap)
{
    enum grouping by = groups->query.by;

    if (!filter_has_heap(&groups->analysis->filter, heap))
        return (struct destination){0};
    uint32_t total = find_total(groups, process, heap);
    groups->totals.items[total].sample_bytes = MAX(groups->totals.items[total].sample_bytes, heap->sample_bytes);
    bool spans = grouping_spans_processes(by);
    return (struct destination){true, total, spans ? total : process->row.id * (UINT8_MAX + 1) + heap->number};
}

struct group_builder *groups_begin_process(struct groups *groups, const struct process *process)
{
    struct group_builder *builder =
        memory_allocate(1, sizeof *builder + process->heaps.count * sizeof(struct destination));

    builder->groups = groups;
    builder->process = process;
    if (!groups->first_weights)
        groups->first_weights = memory_allocate(groups->analysis->stacks.nodes.count, sizeof(uint32_t));
    VECTOR_EACH (heap, &process->heaps)
        builder->destinations[heap->number] = find_destination(groups, process, heap);
    return builder;
}

/* The time from which a query needs all events. When old events are dropped, the blocks that were still live are kept,
 * so a query about live blocks needs no events from before its moment. */
static int64_t find_first_needed_ms(const struct groups *groups)
{
    const struct filter *filter = &groups->analysis->filter;

    if (groups->query.about != LIVE_BLOCKS)
        return MAX(filter->from_ms, filter->base_ms);
    return filter->stops_at_end ? filter->to_ms : INT64_MAX;
}

bool groups_route_process(struct groups *groups, const struct process *process, counter_set_router *route,
                          void *context, struct error *error)
{
    struct recording *recording = groups->analysis->recording;
    const struct filter *filter = &groups->analysis->filter;
    AUTO_FREE struct group_builder *builder = groups_begin_process(groups, process);
    const struct destination *destinations = builder->destinations;
    AUTO_FREE int64_t *peak_ms = memory_allocate(process->heaps.count, sizeof *peak_ms);

    builder->route = route;
    builder->context = context;
    VECTOR_EACH (heap, &process->heaps)
        peak_ms[heap->number] = heap->peak_ms;
    if (filter->windowed && !dropped_events_warn(recording, process->row.id, find_first_needed_ms(groups), error))
        return false;
    bool read = filter->windowed
                    ? window_visit_counter_sets(groups->analysis, process, peak_ms, add_counter_set, builder, error)
                    : recording_visit_counter_sets(recording, process, add_counter_set, builder, error);
    VECTOR_EACH (heap, &process->heaps)
        if (destinations[heap->number].wanted && groups->query.processes_apart)
            groups->totals.items[destinations[heap->number].total].peak_ms = peak_ms[heap->number];
    return read && (!builder->damaged || recording_report_damage(recording, error));
}

bool groups_add_process(struct groups *groups, const struct process *process, struct error *error)
{
    return groups_route_process(groups, process, NULL, NULL, error);
}

bool groups_add_all(struct groups *groups, struct error *error)
{
    VECTOR_EACH (process, &groups->analysis->recording->processes)
        if (filter_has_process(&groups->analysis->filter, process) && !groups_add_process(groups, process, error))
            return false;
    return true;
}

static int compare_rows(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct group *left = left_pointer;
    const struct group *right = right_pointer;
    enum figure weight = ((const struct group_query *)context)->weight;
    int order = ASCENDING(left->tier, right->tier) ?: DESCENDING(left->figures[weight], right->figures[weight]);

    order = order ?: ASCENDING(left->pool != NULL, right->pool != NULL);
    order = order ?: ASCENDING(left->stack_id, right->stack_id);
    order = order ?: ASCENDING(left->pid, right->pid);
    return order ?: ASCENDING(left->total, right->total);
}

void groups_rank(struct groups *groups, size_t top)
{
    struct group *rows = groups->rows.items;
    size_t wanted = top && top < groups->rows.count ? top : groups->rows.count;
    size_t kept = 0;
    bool trimmed = false;

    if (!wanted)
        return;
    /* Sorting all rows would be slow. So gather those that beat the last one kept, and sort and trim them whenever
     * there are twice as many as are wanted. */
    for (size_t index = 0; index < groups->rows.count; index++) {
        if (!trimmed || compare_rows(&rows[index], &rows[wanted - 1], &groups->query) < 0)
            rows[kept++] = rows[index];
        if (kept == 2 * wanted || index + 1 == groups->rows.count) {
            qsort_r(rows, kept, sizeof *rows, compare_rows, &groups->query);
            kept = wanted;
            trimmed = true;
        }
    }
    groups->omitted_rows = groups->rows.count - wanted;
    groups->rows.count = wanted;
}

void groups_deinit(struct groups *groups)
{
    VECTOR_FREE(&groups->totals);
    VECTOR_FREE(&groups->rows);
    VECTOR_FREE(&groups->sizes);
    VECTOR_FREE(&groups->weights);
    map_deinit(&groups->row_by_key);
    map_deinit(&groups->other_weights);
    free(groups->first_weights);
}

void groups_count_sizes(const struct groups *groups, const struct group *row, uint64_t sizes[SIZE_CLASSES])
{
    memset(sizes, 0, SIZE_CLASSES * sizeof *sizes);
    for (uint32_t link = row->first_size; link; link = groups->sizes.items[link - 1].next)
        sizes[groups->sizes.items[link - 1].size_class] = groups->sizes.items[link - 1].allocs;
}

void groups_visit_stacks(const struct groups *groups, stack_weight_visitor *visit, void *context)
{
    VECTOR_EACH (stack, &groups->weights)
        visit(stack->row, stack->stack_id, stack->weight, context);
}
