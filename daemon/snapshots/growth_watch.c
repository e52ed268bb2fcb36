#include "daemon/snapshots/growth_watch.h"

enum {
    /* A new high adds this to a stack's score, and any other change takes one away. */
    POINTS_FOR_HIGH = 3,
    LEAST_SCORE = 5 * POINTS_FOR_HIGH,
    /* A model's layers are a few blocks from one stack. So a stack that gains fewer blocks needs more highs. */
    LEAST_BLOCKS = 16,
    LEAST_SCORE_OF_FEW_BLOCKS = 10 * POINTS_FOR_HIGH,
    LEAST_RISE_MS = 150,
    /* A cache that has filled is at a new high now and then, but by less than one part in this of its gain. */
    LEAST_STEP_SHARE = 64,
    LEAST_SET_UP_MS = 30000,
    LEAST_SET_UP_SCORE = 100 * POINTS_FOR_HIGH,
    FIRST_THREAD = 1,
    ALWAYS_FOLLOWED_BYTES = 1 << 16,
    /* Windows lengthen with the process's age, so that in the end they span a step of any length. */
    SHORTEST_WINDOW_MS = 50,
    WINDOW_AGE_SHARE = 32,
    LEAST_FLOOR_RISES = 6,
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

struct floor {
    uint64_t bytes; /* in the latest window that has ended */
    uint64_t base;
    uint64_t high;
    uint64_t latest;     /* what the stack held at the latest look */
    uint64_t window_low; /* so far, in the open window */
    int64_t window_end_ms;
    uint32_t rises;  /* new highs since it last fell */
    bool has_dipped; /* the stack freed something in the open window */
};

/* The counter sets that have one stack. */
struct watched_stack {
    struct level now;
    struct level base; /* from which it has risen */
    uint64_t high;
    uint64_t dip; /* during a look: how far below `now` it has been since the last one */
    struct floor floor;
    uint64_t covered_gain;
    uint64_t shown_gain;
    int64_t since_ms; /* when its score began to rise */
    uint32_t stack_id;
    uint32_t score;
    enum purpose purpose;
    bool is_changed;
    bool is_growing;
    bool grows_by_floor;
};

/* A pool's backing would count its blocks twice, and a snapshot finds no holder for a file or a device's memory. */
static bool is_watched(const struct counter_set_key *key, const struct heap_row *heaps)
{
    return !key->pool && !key->of_file && heaps[key->heap].traits.is_host_memory;
}

static void update_set(struct growth_watch *watch, struct watched_set *set, const struct counter_set *counter_set,
                       uint64_t floor)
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
    stack->dip += set->bytes - floor;
    stack->floor.has_dipped |= floor < set->bytes || floor < before.bytes;
    if (!stack->is_changed)
        *VECTOR_ADD(&watch->changed) = set->stack - 1;
    stack->is_changed = true;
}

static void update_group(struct growth_watch *watch, struct counter_table *counters, const struct heap_row *heaps,
                         uint32_t first)
{
    for (uint32_t number = first; number < MIN(first + COUNTER_SETS_PER_GROUP, counters->count); number++) {
        const struct counter_set *counter_set = counter_table_get(counters, number);
        struct watched_set *set = VECTOR_AT(&watch->sets, number);

        if (counter_set->live_bytes != set->bytes && is_watched(&counter_set->key, heaps))
            update_set(watch, set, counter_set, counter_table_take_floor(counters, number));
    }
}

static uint64_t find_gain(const struct watched_stack *stack)
{
    if (!stack->grows_by_floor)
        return stack->now.bytes - stack->base.bytes;
    uint64_t floor = MIN(stack->floor.bytes, stack->now.bytes);
    return floor - MIN(floor, stack->floor.base);
}

static bool is_work(struct watched_stack *stack, struct stack_table *stack_table)
{
    if (stack->purpose == PURPOSE_UNKNOWN)
        stack->purpose = stack_table_is_set_up(stack_table, stack->stack_id) ? PURPOSE_SET_UP : PURPOSE_WORK;
    return stack->purpose == PURPOSE_WORK;
}

static bool has_risen_enough(struct watched_stack *stack, struct stack_table *stack_table, int64_t ms)
{
    bool has_many_blocks = stack->now.blocks >= stack->base.blocks + LEAST_BLOCKS;

    if (stack->score < (has_many_blocks ? LEAST_SCORE : LEAST_SCORE_OF_FEW_BLOCKS) ||
        ms - stack->since_ms < LEAST_RISE_MS)
        return false;
    return is_work(stack, stack_table) ||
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

static void start_afresh(struct watched_stack *stack)
{
    stack->is_growing = false;
    stack->score = 0;
    stack->high = stack->now.bytes;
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
    start_afresh(stack);
}

/* A window stays open until it has seen the end of a step: the stack has freed something, and is no longer falling. */
static void follow_floor(struct floor *floor, uint64_t now, uint64_t low, int64_t ms)
{
    bool is_falling = low == now && now < floor->latest;

    floor->latest = now;
    floor->window_low = MIN(floor->window_low, low);
    if (ms < floor->window_end_ms || !floor->has_dipped || is_falling)
        return;
    if (floor->window_low > floor->high)
        floor->rises++;
    else if (floor->window_low < floor->bytes)
        floor->rises = 0;
    floor->bytes = floor->window_low;
    /* The first rise is left out of the gain, as it is for the level. */
    if (!floor->base || floor->bytes < floor->base)
        floor->base = floor->bytes;
    floor->high = MAX(floor->high, floor->bytes);
    floor->window_low = UINT64_MAX;
    floor->window_end_ms = ms + MAX(ms / WINDOW_AGE_SHARE, SHORTEST_WINDOW_MS);
    floor->has_dipped = false;
}

static void judge_level(struct growth_watch *watch, struct watched_stack *stack, struct stack_table *stack_table,
                        int64_t ms)
{
    if (stack->now.bytes <= stack->high) {
        note_other_change(stack);
        return;
    }
    if (!stack->is_growing && stack->now.bytes - stack->high < (stack->high - stack->base.bytes) / LEAST_STEP_SHARE)
        return;
    note_high(stack, ms);
    if (stack->is_growing)
        return;
    stack->is_growing = has_risen_enough(stack, stack_table, ms);
    watch->has_candidate |= !stack->is_growing;
}

static void judge_floor(struct watched_stack *stack, struct stack_table *stack_table)
{
    struct floor *floor = &stack->floor;

    if (stack->grows_by_floor && find_gain(stack) < (floor->high - floor->base) / 2) {
        *floor = (struct floor){0};
        stack->grows_by_floor = false;
        stack->base = stack->now;
        start_afresh(stack);
    } else if (!stack->is_growing && floor->rises >= LEAST_FLOOR_RISES && is_work(stack, stack_table)) {
        stack->is_growing = true;
        stack->grows_by_floor = true;
        /* Earlier snapshots were of its temporaries. */
        stack->covered_gain = 0;
        stack->shown_gain = 0;
    }
}

void growth_watch_look(struct growth_watch *watch, struct counter_table *counters, const struct heap_row *heaps,
                       struct stack_table *stack_table, int64_t age_ms)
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
        bool was_growing = stack->is_growing;

        follow_floor(&stack->floor, stack->now.bytes, stack->now.bytes - stack->dip, age_ms);
        if (!stack->grows_by_floor)
            judge_level(watch, stack, stack_table, age_ms);
        judge_floor(stack, stack_table);
        if (stack->is_growing && !was_growing)
            *VECTOR_ADD(&watch->growing) = *index;
        stack->dip = 0;
        stack->is_changed = false;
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
        if (gain / STALE_FACTOR >= stack->covered_gain)
            gains.stale_bytes += gain;
        if (gain / STALE_FACTOR >= stack->shown_gain)
            gains.unshown_bytes += gain;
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

void growth_watch_confirm(struct growth_watch *watch)
{
    VECTOR_EACH (stack, &watch->stacks)
        stack->shown_gain = stack->covered_gain;
}

void growth_watch_uncover(struct growth_watch *watch)
{
    VECTOR_EACH (stack, &watch->stacks)
        stack->covered_gain = stack->shown_gain;
}

void growth_watch_deinit(struct growth_watch *watch)
{
    VECTOR_FREE(&watch->sets);
    VECTOR_FREE(&watch->stacks);
    map_deinit(&watch->stack_numbers);
    VECTOR_FREE(&watch->changed);
    VECTOR_FREE(&watch->growing);
}
