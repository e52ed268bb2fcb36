#include "daemon/snapshots/growth_watch.h"

enum {
    /* A new high adds this to a stack's score, and any other change takes one away. */
    POINTS_FOR_HIGH = 3,
    LEAST_SCORE = 5 * POINTS_FOR_HIGH,
    /* A model's layers are a few blocks from one stack. So a stack that gains fewer blocks needs more highs. */
    LEAST_BLOCKS = 16,
    LEAST_SCORE_OF_FEW_BLOCKS = 10 * POINTS_FOR_HIGH,
    LEAST_RISE_MS = 150,
    LEAST_SET_UP_MS = 30000,
    LEAST_SET_UP_SCORE = 100 * POINTS_FOR_HIGH,
    FIRST_THREAD = 1,
    ALWAYS_FOLLOWED_BYTES = 1 << 16,
};

struct level {
    uint64_t bytes;
    uint64_t blocks;
};

/* A counter set as of the latest look. */
struct watched_set {
    uint64_t bytes;
    uint32_t blocks; /* it wraps */
    uint32_t stack;  /* one more than an index in `stacks`; 0 until it is added to that stack's level */
};

enum purpose { PURPOSE_UNKNOWN, PURPOSE_SET_UP, PURPOSE_WORK };

/* The counter sets that have one stack. */
struct watched_stack {
    struct level now;
    struct level base; /* from which it has risen */
    uint64_t high;
    uint64_t covered_gain;
    int64_t since_ms; /* when its score began to rise */
    uint32_t stack_id;
    uint32_t score;
    enum purpose purpose;
    bool is_changed;
    bool is_growing;
};

/* A pool's backing would count its blocks twice, and a snapshot finds no holder for a file or a device's memory. */
static bool is_watched(const struct counter_set_key *key, const struct heap_row *heaps)
{
    return !key->pool && !key->of_file && heaps[key->heap].traits.is_host_memory;
}

static void update_set(struct growth_watch *watch, struct watched_set *set, const struct counter_set *counter_set)
{
    /* Most stacks allocate once, during an import, and are not worth following. But a server with a thread for each
     * request leaks through counter sets that each allocate once, and so does a buffer that realloc moves. */
    bool is_followed = set->stack || set->bytes || counter_set->live_bytes >= ALWAYS_FOLLOWED_BYTES ||
                       counter_set->key.thread != FIRST_THREAD;
    struct watched_set before = set->stack ? *set : (struct watched_set){0};

    set->bytes = counter_set->live_bytes;
    set->blocks = (uint32_t)counter_set->live_blocks;
    if (!is_followed)
        return;
    if (!set->stack)
        set->stack = map_number(&watch->stack_numbers, counter_set->key.stack_id);
    struct watched_stack *stack = VECTOR_AT(&watch->stacks, set->stack - 1);
    stack->stack_id = counter_set->key.stack_id;
    stack->now.bytes += set->bytes - before.bytes;
    stack->now.blocks += (uint64_t)(int32_t)(set->blocks - before.blocks);
    if (!stack->is_changed)
        *VECTOR_ADD(&watch->changed) = set->stack - 1;
    stack->is_changed = true;
}

static void update_group(struct growth_watch *watch, const struct counter_table *counters, const struct heap_row *heaps,
                         uint32_t first)
{
    for (uint32_t number = first; number < MIN(first + COUNTER_SETS_PER_GROUP, counters->count); number++) {
        const struct counter_set *counter_set = counter_table_get(counters, number);
        struct watched_set *set = VECTOR_AT(&watch->sets, number);

        if (counter_set->live_bytes != set->bytes && is_watched(&counter_set->key, heaps))
            update_set(watch, set, counter_set);
    }
}

static uint64_t find_gain(const struct watched_stack *stack)
{
    return stack->now.bytes - stack->base.bytes;
}

static bool has_risen_enough(struct watched_stack *stack, struct stack_table *stack_table, int64_t ms)
{
    bool has_many_blocks = stack->now.blocks >= stack->base.blocks + LEAST_BLOCKS;

    if (stack->score < (has_many_blocks ? LEAST_SCORE : LEAST_SCORE_OF_FEW_BLOCKS) ||
        ms - stack->since_ms < LEAST_RISE_MS)
        return false;
    if (stack->purpose == PURPOSE_UNKNOWN)
        stack->purpose = stack_table_is_set_up(stack_table, stack->stack_id) ? PURPOSE_SET_UP : PURPOSE_WORK;
    return stack->purpose == PURPOSE_WORK ||
           (stack->score >= LEAST_SET_UP_SCORE && ms - stack->since_ms >= LEAST_SET_UP_MS);
}

static void note_high(struct watched_stack *stack, int64_t ms)
{
    /* The first step is left out of the gain, since it may be a large block that was allocated once. */
    if (!stack->high)
        stack->base = stack->now;
    if (!stack->score)
        stack->since_ms = ms;
    stack->high = stack->now.bytes;
    stack->score = MIN(stack->score + POINTS_FOR_HIGH, LEAST_SET_UP_SCORE);
}

/* A stack that has given back half of its gain starts afresh, so each tooth of a sawtooth is growth. */
static void note_other_change(struct watched_stack *stack)
{
    if (stack->score)
        stack->score--;
    if (stack->now.bytes < stack->base.bytes)
        stack->base = stack->now;
    if (!stack->is_growing || find_gain(stack) >= (stack->high - stack->base.bytes) / 2)
        return;
    stack->is_growing = false;
    stack->score = 0;
    stack->high = stack->now.bytes;
}

void growth_watch_look(struct growth_watch *watch, struct counter_table *counters, const struct heap_row *heaps,
                       struct stack_table *stack_table, int64_t ms)
{
    for (size_t group = 0; group < counters->changes.count; group++) {
        if (!(counters->changes.items[group] & CHANGED_SINCE_LOOK))
            continue;
        counters->changes.items[group] &= ~CHANGED_SINCE_LOOK;
        update_group(watch, counters, heaps, (uint32_t)group * COUNTER_SETS_PER_GROUP);
    }
    watch->has_candidate = false;
    VECTOR_EACH (index, &watch->changed) {
        struct watched_stack *stack = &watch->stacks.items[*index];

        stack->is_changed = false;
        if (stack->now.bytes <= stack->high) {
            note_other_change(stack);
            continue;
        }
        note_high(stack, ms);
        if (stack->is_growing)
            continue;
        stack->is_growing = has_risen_enough(stack, stack_table, ms);
        if (stack->is_growing)
            *VECTOR_ADD(&watch->growing) = *index;
        else
            watch->has_candidate = true;
    }
    watch->changed.count = 0;
    VECTOR_KEEP_IF(index, &watch->growing, watch->stacks.items[*index].is_growing);
}

struct gains growth_watch_add_up(const struct growth_watch *watch)
{
    struct gains gains = {0};

    VECTOR_EACH (index, &watch->growing) {
        const struct watched_stack *stack = &watch->stacks.items[*index];
        uint64_t gain = find_gain(stack);

        gains.bytes += gain;
        gains.uncovered_bytes += gain - MIN(gain, stack->covered_gain);
        if (gain / 2 >= stack->covered_gain)
            gains.doubled_bytes += gain;
    }
    return gains;
}

void growth_watch_cover(struct growth_watch *watch)
{
    VECTOR_EACH (index, &watch->growing) {
        struct watched_stack *stack = &watch->stacks.items[*index];

        stack->covered_gain = MAX(stack->covered_gain, find_gain(stack));
    }
}

void growth_watch_uncover(struct growth_watch *watch)
{
    VECTOR_EACH (stack, &watch->stacks)
        stack->covered_gain = 0;
}

void growth_watch_deinit(struct growth_watch *watch)
{
    VECTOR_FREE(&watch->sets);
    VECTOR_FREE(&watch->stacks);
    map_deinit(&watch->stack_numbers);
    VECTOR_FREE(&watch->changed);
    VECTOR_FREE(&watch->growing);
}
