#include "analysis/growth/row_trends.h"

#include <math.h>

enum {
    NOISE_BYTES = 1024,      /* a smaller rise is never growth */
    SAMPLING_DEVIATIONS = 5, /* a sampled row must rise by this many standard deviations */
    TURNOVER_SHARE = 16,     /* a row turns over when stacks that hold over 1/16 of it allocate */
};

struct row_state {
    uint64_t bytes;
    uint64_t bytes_before; /* this and the next four fields are about the current period */
    uint64_t dip;          /* the sum of how far each counter set fell below its earlier level */
    double dip_variance;
    uint64_t allocating_bytes; /* held by the stacks that allocated */
    bool has_changed;
    double variance; /* the sampling variance of `bytes` */
    double largest_variance;
    double freed_variance; /* of the bytes that it replaced: an estimate drifts only as its samples are replaced */
};

/* The counter sets of a row that differ only in thread, size or heap. */
struct stack_state {
    uint64_t bytes;
    const struct period *counted_in;
};

struct following {
    struct row_trends *trends;
    struct row_state *rows;
    VECTOR(uint32_t) changed_rows;
    uint64_t *bytes;  /* by counter set: what it holds now */
    uint32_t *stacks; /* by counter set: its index in `stack_states` plus one, once known */
    VECTOR(struct stack_state) stack_states;
    struct map stack_numbers;
};

static uint64_t make_stack_key(const struct row_trends *trends, uint32_t number)
{
    return map_key_of_pair(trends->counter_sets[number].row, trends->history->keys.items[number].stack_id);
}

static struct stack_state *find_stack(struct following *following, uint32_t number)
{
    uint32_t *known = &following->stacks[number];

    if (!*known)
        *known = map_number(&following->stack_numbers, make_stack_key(following->trends, number));
    return VECTOR_AT(&following->stack_states, *known - 1);
}

static bool is_followed(const struct tracked_counter_set *counter_set)
{
    return counter_set->row && !counter_set->is_one_off;
}

/* Turnover tells a cache from a leak. Imports are not caches, and have most of a program's stacks, so skip them. */
static bool tracks_turnover(const struct row_trends *trends, uint32_t number)
{
    return is_followed(&trends->counter_sets[number]) && !trends->history->is_import.items[number];
}

/* The sums are unsigned, so a fall is added as a negated amount that wraps around. */
static void apply_level(struct following *following, const struct counter_set_level *level)
{
    const struct process_history *history = following->trends->history;
    uint32_t row_index = following->trends->counter_sets[level->counter_set].row - 1;
    struct row_state *row = &following->rows[row_index];
    uint64_t before = following->bytes[level->counter_set];
    uint64_t sample_bytes = history_sample_bytes(history, history->keys.items[level->counter_set].heap);

    if (!row->has_changed) {
        row->bytes_before = row->bytes;
        row->dip = 0;
        row->dip_variance = 0;
        row->allocating_bytes = 0;
        row->has_changed = true;
        *VECTOR_ADD(&following->changed_rows) = row_index;
    }
    row->dip += bytes_beyond(before, level->floor);
    row->dip_variance += (double)bytes_beyond(before, level->floor) * (double)sample_bytes;
    row->bytes += level->bytes - before;
    row->variance += ((double)level->bytes - (double)before) * (double)sample_bytes;
    if (tracks_turnover(following->trends, level->counter_set))
        find_stack(following, level->counter_set)->bytes += level->bytes - before;
    following->bytes[level->counter_set] = level->bytes;
}

static void follow_period(struct following *following, const struct period *period)
{
    struct row_trends *trends = following->trends;
    bool has_entered = period->start_ms >= trends->history->clock.span.start_ms;

    VECTOR_EACH (level, &period->levels)
        if (is_followed(&trends->counter_sets[level->counter_set]))
            apply_level(following, level);
    VECTOR_EACH (level, &period->levels) {
        if (!level->allocated || !tracks_turnover(trends, level->counter_set))
            continue;
        struct stack_state *stack = find_stack(following, level->counter_set);
        if (stack->counted_in != period)
            following->rows[trends->counter_sets[level->counter_set].row - 1].allocating_bytes += stack->bytes;
        stack->counted_in = period;
    }
    VECTOR_EACH (index, &following->changed_rows) {
        struct row_state *row = &following->rows[*index];
        struct amount_history *history = &trends->rows.items[*index].history;
        bool turns_over = row->allocating_bytes > row->bytes / TURNOVER_SHARE;

        if (has_entered)
            *VECTOR_ADD(&history->readings) =
                (struct reading){period->end_ms - 1, row->bytes_before - row->dip, row->bytes, turns_over};
        else
            history->first_bytes = row->bytes;
        row->freed_variance += turns_over ? row->dip_variance : 0;
        row->largest_variance = MAX(row->largest_variance, row->variance);
        row->has_changed = false;
    }
    following->changed_rows.count = 0;
}

static void judge_rows(struct row_trends *trends)
{
    size_t counter_set_count = trends->history->keys.count;
    AUTO_FREE struct row_state *rows = memory_allocate(trends->rows.count + 1, sizeof *rows);
    AUTO_FREE uint64_t *bytes = memory_allocate(counter_set_count + 1, sizeof *bytes);
    AUTO_FREE uint32_t *stacks = memory_allocate(counter_set_count + 1, sizeof *stacks);
    struct following following = {.trends = trends, .rows = rows, .bytes = bytes, .stacks = stacks};

    VECTOR_EACH (period, &trends->history->periods)
        follow_period(&following, period);
    VECTOR_EACH (row, &trends->rows) {
        const struct row_state *state = &rows[row - trends->rows.items];
        double deviation = sqrt(MIN(state->largest_variance, state->freed_variance));

        row->history.noise = MAX(NOISE_BYTES, (uint64_t)(SAMPLING_DEVIATIONS * deviation));
        row->trend = trend_judge(&row->history, &trends->history->clock);
    }
    VECTOR_FREE(&following.changed_rows);
    VECTOR_FREE(&following.stack_states);
    map_deinit(&following.stack_numbers);
}

static void note_level(struct row_trends *trends, const struct period *period, const struct counter_set_level *level)
{
    struct tracked_counter_set *counter_set = &trends->counter_sets[level->counter_set];
    const struct trend *trend = &trends->rows.items[counter_set->row - 1].trend;

    if (period->end_ms > (trend_rose(trend) ? trend->held_ms + 1 : trends->history->steady.end_ms))
        return;
    if (period->start_ms < trends->history->clock.span.start_ms) {
        counter_set->first_blocks = level->blocks;
        counter_set->first_bytes = level->bytes;
    } else if (level->bytes > counter_set->bytes) {
        counter_set->rise =
            (struct span){counter_set->rise.end_ms ? counter_set->rise.start_ms : period->start_ms, period->end_ms};
    }
    counter_set->blocks = level->blocks;
    counter_set->bytes = level->bytes;
}

void row_trends_init(struct row_trends *trends, const struct process_history *history)
{
    *trends = (struct row_trends){history, memory_allocate(history->keys.count + 1, sizeof *trends->counter_sets), {0}};
}

void row_trends_judge(struct row_trends *trends)
{
    judge_rows(trends);
    VECTOR_EACH (period, &trends->history->periods)
        VECTOR_EACH (level, &period->levels)
            if (trends->counter_sets[level->counter_set].row)
                note_level(trends, period, level);
    for (size_t number = 0; number < trends->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &trends->counter_sets[number];

        if (!counter_set->row)
            continue;
        struct row_trend *row = &trends->rows.items[counter_set->row - 1];
        row->blocks += counter_set->blocks;
        row->bytes += counter_set->bytes;
        row->one_off_bytes += counter_set->is_one_off ? counter_set->bytes : 0;
        row->gained += counter_set_gain(counter_set);
    }
}

void row_trends_deinit(struct row_trends *trends)
{
    VECTOR_EACH (row, &trends->rows)
        VECTOR_FREE(&row->history.readings);
    VECTOR_FREE(&trends->rows);
    free(trends->counter_sets);
    trends->counter_sets = NULL;
}

struct stack_gain {
    uint32_t row;
    uint32_t heaviest_counter_set;
    uint64_t gained;
    uint64_t calls;
    struct span rise;
};

typedef VECTOR(struct stack_gain) stack_gain_vector;

static void add_up_stacks(stack_gain_vector *stacks, const struct row_trends *trends)
{
    CLEANUP(map_deinit) struct map numbers = {0};

    for (uint32_t number = 0; number < trends->history->keys.count; number++) {
        const struct tracked_counter_set *counter_set = &trends->counter_sets[number];

        if (!is_followed(counter_set) || !trend_rose(&trends->rows.items[counter_set->row - 1].trend))
            continue;
        struct stack_gain *stack = VECTOR_FOR_KEY(stacks, &numbers, make_stack_key(trends, number));
        if (!stack->rise.start_ms && !stack->rise.end_ms) /* it is new */
            *stack = (struct stack_gain){counter_set->row - 1, number, .rise = {INT64_MAX, 0}};
        if (counter_set_gain(counter_set) > counter_set_gain(&trends->counter_sets[stack->heaviest_counter_set]))
            stack->heaviest_counter_set = number;
        stack->gained += counter_set_gain(counter_set);
        stack->calls += trends->history->allocs.items[number];
        if (counter_set->rise.end_ms)
            stack->rise = (struct span){MIN(stack->rise.start_ms, counter_set->rise.start_ms),
                                        MAX(stack->rise.end_ms, counter_set->rise.end_ms)};
    }
}

struct repetition *row_trends_find_repetitions(const struct row_trends *trends)
{
    struct repetition *repetitions = memory_allocate(trends->rows.count + 1, sizeof *repetitions);
    AUTO_FREE uint64_t *counted = memory_allocate(trends->rows.count + 1, sizeof *counted);
    AUTO_FREE uint64_t *heaviest = memory_allocate(trends->rows.count + 1, sizeof *heaviest);
    AUTO_FREE_VECTOR stack_gain_vector stacks = {0};

    add_up_stacks(&stacks, trends);
    VECTOR_SORT_BY(&stacks, calls, SORT_DESCENDING);
    VECTOR_EACH (stack, &stacks) {
        const struct row_trend *row = &trends->rows.items[stack->row];
        struct repetition *repetition = &repetitions[stack->row];
        /* What the row gained in a single step is not part of its rise. Such stacks have the fewest calls and so come
         * last, when the rise is already accounted for. */
        uint64_t gained = MIN(stack->gained, row->trend.gained - counted[stack->row]);

        if (!gained)
            continue;
        if (counted[stack->row] < MIN(row->trend.gained, row->gained) / 2)
            repetition->calls = stack->calls;
        counted[stack->row] += gained;
        if (trend_lasts_through(&row->trend, stack->rise))
            repetition->lasting_share += (double)gained / (double)MIN(row->trend.gained, row->gained);
        if (gained > heaviest[stack->row]) {
            heaviest[stack->row] = gained;
            repetition->heaviest_counter_set = stack->heaviest_counter_set;
        }
    }
    return repetitions;
}
