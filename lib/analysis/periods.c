/* A row's floor is not known from those of its tallies, which may not be at their least together. It lies between two
 * series: their sum, which is right for blocks that come and go, and the row's totals at the ends of periods, which are
 * right for memory that moves from one tally to another. The steadier one is judged. */
#include "analysis/periods.h"

#include <sys/param.h>

#include "store/levels.h"

/* A series that wavers at random rises by chance too, but by less than this many times what it gives back. */
enum { WAVERING_FACTOR = 2 };

struct bounds {
    struct series lower;
    struct series upper;
    size_t point; /* the latest in both */
};

struct row_state {
    struct bounds *bounds; /* NULL if nothing changed */
    bool has_changed;      /* in this period, like the next two */
    uint64_t first_bytes;
    uint64_t dip;
};

struct following {
    struct growth *growth;
    struct span span;
    size_t first_row;
    struct row_state *states;
    VECTOR(uint32_t) changed_rows;
};

static void extend_bounds(struct bounds *bounds, size_t point, uint64_t bytes)
{
    for (; bounds->point < point; bounds->point++)
        bounds->lower.floors[bounds->point + 1] = bounds->upper.floors[bounds->point + 1] = bytes;
}

static void add_to_bounds(struct row_state *state, size_t first, size_t last, uint64_t last_bytes)
{
    if (!state->bounds) {
        state->bounds = memory_allocate(1, sizeof *state->bounds);
        state->bounds->lower.floors[0] = state->bounds->upper.floors[0] = state->first_bytes;
    }
    struct bounds *bounds = state->bounds;
    extend_bounds(bounds, last, state->first_bytes);
    for (size_t point = first; point <= last; point++)
        bounds->lower.floors[point] = MIN(bounds->lower.floors[point], state->first_bytes - state->dip);
    bounds->upper.floors[last] = MIN(bounds->upper.floors[last], last_bytes);
}

/* The changes wrap around, so that a fall is a negated amount. */
static void apply_level(struct following *following, const struct tally_level *level, bool has_entered, bool is_late)
{
    struct tally_growth *tally = &following->growth->tallies.items[level->tally];
    struct group_growth *row = &following->growth->rows.items[tally->row - 1];
    struct row_state *state = &following->states[tally->row - 1 - following->first_row];

    if (has_entered && !state->has_changed) {
        *state = (struct row_state){state->bounds, true, row->bytes, 0};
        *VECTOR_ADD(&following->changed_rows) = tally->row - 1;
    }
    state->dip += tally->bytes - MIN(tally->bytes, level->floor);
    row->blocks += level->blocks - tally->blocks;
    row->bytes += level->bytes - tally->bytes;
    row->late_allocs |= is_late && level->allocated;
    tally->blocks = level->blocks;
    tally->bytes = level->bytes;
    tally->first_blocks = has_entered ? tally->first_blocks : level->blocks;
    tally->first_bytes = has_entered ? tally->first_bytes : level->bytes;
}

static bool follow_period(const struct period *period, void *context)
{
    struct following *following = context;
    struct growth *growth = following->growth;

    if (period->end_ms > following->span.end_ms)
        return true;
    bool has_entered = period->start_ms >= following->span.start_ms;
    size_t first = has_entered ? trend_point_at(following->span, period->start_ms) : 0;
    size_t last = has_entered ? MIN(trend_point_at(following->span, period->end_ms - 1), TREND_POINTS - 1) : 0;
    VECTOR_EACH (level, &period->levels) {
        if (level->tally >= growth->tallies.count)
            return false;
        if (growth->tallies.items[level->tally].row)
            apply_level(following, level, has_entered, last >= TREND_POINTS / 2);
    }
    VECTOR_EACH (id, &following->changed_rows) {
        struct row_state *state = &following->states[*id - following->first_row];

        add_to_bounds(state, first, last, growth->rows.items[*id].bytes);
        state->has_changed = false;
    }
    following->changed_rows.count = 0;
    return true;
}

struct means {
    uint64_t kept; /* what is never given back after a point */
    uint64_t given_back;
};

static struct means find_means(const struct series *series)
{
    struct means means = {0};
    uint64_t kept = UINT64_MAX;

    for (size_t point = TREND_POINTS; point--;) {
        kept = MIN(kept, series->floors[point]);
        means.kept += kept / TREND_POINTS;
        means.given_back += (series->floors[point] - kept) / TREND_POINTS;
    }
    return means;
}

static void choose_series(struct group_growth *row, struct bounds *bounds)
{
    extend_bounds(bounds, TREND_POINTS - 1, row->bytes);
    struct means lower = find_means(&bounds->lower);
    struct means upper = find_means(&bounds->upper);

    row->series = memory_allocate(1, sizeof *row->series);
    *row->series = upper.given_back < lower.given_back ? bounds->upper : bounds->lower;
    row->point = TREND_POINTS - 1;
    row->doubt = MIN(WAVERING_FACTOR * MIN(lower.given_back, upper.given_back), upper.kept - lower.kept);
}

bool periods_follow(struct growth *growth, const struct process *process, struct span span, size_t first_row,
                    struct error *error)
{
    size_t count = growth->rows.count - first_row;
    struct following following = {growth, span, first_row, memory_allocate(count, sizeof *following.states), {0}};
    bool read = levels_visit(growth->groups->analysis->recording, process->row.id, follow_period, &following, error);

    for (size_t index = 0; index < count; index++) {
        if (following.states[index].bounds)
            choose_series(&growth->rows.items[first_row + index], following.states[index].bounds);
        free(following.states[index].bounds);
    }
    free(following.states);
    VECTOR_FREE(&following.changed_rows);
    return read;
}
