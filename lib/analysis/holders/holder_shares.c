#include "analysis/holders/holder_shares.h"

#include <fnmatch.h>

#include "base/sort.h"
#include "base/text.h"

enum {
    MOST_SHARES = 4,
    LEAST_SHARE = 12,     /* a holder with under 1/12 of the memory is not named */
    RISE_TOLERANCE = 3,   /* a rise is taken to be even, and may be out by this factor at any moment of it */
    STEADY_SHARE = 8,     /* a holder that gained under 1/8 while the memory doubled is not where that went */
    MANY_STACKS = 64,     /* only a holder's largest stacks are stored, so one with this many had more */
    LEAST_RISEN_SHARE = 4 /* two snapshots are compared only if a quarter of the rise lies between them */
};

static const char *const paths_of_no_variable[] = {
    HOLDER_UNKNOWN_PATH,
    HOLDER_CODE_PATH,
    HOLDER_SMALL_PATH,
    HOLDER_NATIVE_PATH,
    HOLDER_LIBRARY_PATH,
    HOLDER_THREAD_PATH,
    "*" HOLDER_INTERPRETER_WORDS "*",
    "* " HOLDER_UNKNOWN_WORDS "*",
    "_PyRuntime*",
};

static bool is_on_native_stack(const char *path)
{
    return strstr(path, HOLDER_STACK_WORDS);
}

static enum holder_role find_role_of_path(const char *path)
{
    for (size_t index = 0; index < ARRAY_LENGTH(paths_of_no_variable); index++)
        if (fnmatch(paths_of_no_variable[index], path, 0) == 0)
            return ROLE_NONE;
    if (strstr(path, HOLDER_KEEPER_WORDS))
        return ROLE_VARIABLE;
    return fnmatch("* in *()*", path, 0) == 0 || is_on_native_stack(path) ? ROLE_LOCAL : ROLE_VARIABLE;
}

enum holder_role holder_find_role(const struct holder_row *holder)
{
    enum holder_role role = ROLE_NONE;

    if (holder->kind != HOLDER_REACHABLE)
        return holder->kind == HOLDER_GARBAGE ? ROLE_GARBAGE : ROLE_LOST;
    if (!holder->shared_by.count)
        return find_role_of_path(holder->path);
    VECTOR_EACH (path, &holder->shared_by)
        if (role != ROLE_VARIABLE && find_role_of_path(*path) != ROLE_NONE)
            role = find_role_of_path(*path);
    return role;
}

const char *holder_find_sole_variable(const struct holder_row *holder)
{
    const char *variable = NULL;
    bool is_in_use = false;

    VECTOR_EACH (path, &holder->shared_by) {
        is_in_use |= is_on_native_stack(*path) || strcmp(*path, HOLDER_INTERPRETER_WORDS) == 0;
        if (find_role_of_path(*path) != ROLE_VARIABLE)
            continue;
        if (variable)
            return NULL;
        variable = *path;
    }
    return is_in_use ? variable : NULL;
}

/* A mapping may be an arena, whose objects belong to many holders, so it counts only if it is most of the holder. */
uint64_t holder_count_unrecorded(const struct holder_row *holder, const struct process *process)
{
    uint64_t blocks = 0;
    uint64_t mappings = 0;

    VECTOR_EACH (stack, &holder->stacks)
        if (process->heaps.items[stack->heap].kind == HEAP_KIND_MAPPINGS)
            mappings += stack->bytes;
        else
            blocks += stack->bytes;
    /* As many stacks again, of the smallest one's size, stand for those that were not stored. */
    if (holder->stacks.count >= MANY_STACKS)
        blocks += MANY_STACKS * holder->stacks.items[holder->stacks.count - 1].bytes;
    return bytes_beyond(holder->resident_bytes, blocks + (mappings > holder->retained_bytes / 2 ? mappings : 0));
}

static struct holder_share *find_share(const struct holder_shares *shares, const char *path)
{
    VECTOR_EACH (share, shares)
        if (strcmp(share->holder->path, path) == 0)
            return share;
    return NULL;
}

/* The same path may have several rows, such as garbage of several types. */
static void add_share(struct holder_shares *shares, const struct holder_row *holder, uint64_t bytes)
{
    struct holder_share *share = bytes ? find_share(shares, holder->path) : NULL;

    shares->total_bytes += bytes;
    if (share) {
        share->holder = bytes > share->bytes ? holder : share->holder;
        share->bytes += bytes;
    } else if (bytes) {
        *VECTOR_ADD(shares) = (struct holder_share){holder, bytes};
    }
}

static void drop_share(struct holder_shares *shares, struct holder_share *share, uint64_t bytes)
{
    shares->total_bytes -= MIN(bytes, share->bytes);
    share->bytes -= MIN(bytes, share->bytes);
}

static void keep_telling_shares(struct holder_shares *shares)
{
    VECTOR_KEEP_IF(share, shares,
                   share->bytes > shares->total_bytes / LEAST_SHARE && holder_find_role(share->holder) != ROLE_NONE);
    VECTOR_SORT_BY(shares, bytes, SORT_DESCENDING);
    shares->count = MIN(shares->count, MOST_SHARES);
}

static uint64_t add_up(const struct holder_shares *shares)
{
    uint64_t bytes = 0;

    VECTOR_EACH (share, shares)
        bytes += share->bytes;
    return bytes;
}

static uint64_t scale_bytes(uint64_t bytes, double factor)
{
    return (uint64_t)MIN((double)bytes * factor, (double)INT64_MAX);
}

/* How much of the memory there should be at a moment. */
static uint64_t expect_bytes(const struct holder_query *query, int64_t ms)
{
    if (ms >= query->rise.end_ms)
        return query->bytes;
    if (ms <= query->rise.start_ms)
        return 0;
    return scale_bytes(query->bytes, ((double)ms - (double)query->rise.start_ms) /
                                         ((double)query->rise.end_ms - (double)query->rise.start_ms));
}

/* A snapshot shows a moment between its start and its end. */
static uint64_t expect_most_bytes(const struct holder_query *query, const struct snapshot_row *row)
{
    int64_t end_ms;

    return expect_bytes(query, __builtin_add_overflow(row->ms, row->took_ms, &end_ms) ? row->ms : end_ms);
}

static uint64_t count_matching_bytes(const struct holder_row *holder, const struct holder_query *query)
{
    uint64_t matching = 0;
    uint64_t listed = 0;

    VECTOR_EACH (stack, &holder->stacks) {
        matching += MIN(stack->bytes, query->limit(stack, query->context));
        listed += stack->bytes;
    }
    if (holder->stacks.count < MANY_STACKS || !listed || holder_find_role(holder) == ROLE_NONE)
        return matching;
    /* The stacks that were left out are taken to be like the others, as they are in a recursive parser. */
    uint64_t scaled = scale_bytes(matching, (double)holder->retained_bytes / (double)listed);
    return matching > listed / 2 ? MAX(matching, MIN(scaled, query->bytes)) : matching;
}

static struct holder_shares join_stacks(const struct stored_snapshot *snapshot, const struct holder_query *query)
{
    struct holder_shares shares = {.snapshot = snapshot};

    VECTOR_EACH (holder, &snapshot->holders)
        add_share(&shares, holder, count_matching_bytes(holder, query));
    return shares;
}

static bool is_steady(const struct holder_share *before, const struct holder_share *after)
{
    return before->bytes >= after->bytes - after->bytes / STEADY_SHARE;
}

/* Whether some holder has doubled between two snapshots, and by enough to be named. */
static bool has_one_doubled(const struct holder_shares *earlier, const struct holder_shares *later)
{
    VECTOR_EACH (share, later) {
        const struct holder_share *before = find_share(earlier, share->holder->path);

        if (before && holder_find_role(share->holder) != ROLE_NONE && before->bytes <= share->bytes / 2 &&
            share->bytes - before->bytes > later->total_bytes / LEAST_SHARE)
            return true;
    }
    return false;
}

/* A local that stays level while another holder doubles has temporaries, in every snapshot. This needs no clock, by
 * which a program that pauses rises unevenly. */
static void drop_steady_locals(struct holder_shares *joins, size_t count)
{
    for (struct holder_shares *later = joins + 1; later < joins + count; later++) {
        if (!has_one_doubled(later - 1, later))
            continue;
        VECTOR_EACH (share, later) {
            struct holder_share *before = find_share(later - 1, share->holder->path);

            if (!before || holder_find_role(share->holder) != ROLE_LOCAL || !is_steady(before, share))
                continue;
            for (struct holder_shares *join = joins; join < joins + count; join++) {
                struct holder_share *steady = find_share(join, share->holder->path);

                if (steady)
                    drop_share(join, steady, steady->bytes);
            }
        }
    }
}

/* Whether a holder has only what the same stacks make for one request or step, or made before the rise. `joins` has the
 * shares of each snapshot up to `last`, which has this share. */
static bool is_beside_the_rise(const struct holder_share *share, const struct holder_shares *joins,
                               const struct holder_shares *last, const struct holder_query *query)
{
    enum holder_role role = holder_find_role(share->holder);
    uint64_t expected = expect_bytes(query, last->snapshot->row.ms);
    bool has_risen = false;

    for (const struct holder_shares *join = joins; join < last; join++) {
        const struct holder_share *before = find_share(join, share->holder->path);

        if (!before || expect_most_bytes(query, &join->snapshot->row) > expected / 2)
            continue;
        if (is_steady(before, share))
            return true;
        has_risen = true;
    }
    return (role == ROLE_LOCAL || role == ROLE_GARBAGE) && !has_risen &&
           share->bytes / RISE_TOLERANCE > expect_most_bytes(query, &last->snapshot->row);
}

/* What only a native stack leads to is in the hands of a call, as the result of a concatenation is while it is filled.
 */
static bool is_in_flight(const struct holder_row *holder)
{
    return !holder->shared_by.count && is_on_native_stack(holder->path);
}

/* Memory may be shared for a moment, with a running call or through a stale word. A snapshot in which one variable has
 * it says more, so such a share counts for little when a snapshot is chosen. */
static uint64_t rate_shares(const struct holder_shares *shares, const struct holder_query *query)
{
    uint64_t bytes = 0;

    VECTOR_EACH (share, shares)
        if (share->holder->shared_by.count || is_on_native_stack(share->holder->path))
            bytes += share->bytes / LEAST_SHARE;
        else
            bytes += share->bytes;
    return MIN(bytes, query->bytes);
}

static bool is_shared_by(const struct holder_row *holder, const char *path)
{
    VECTOR_EACH (sharer, &holder->shared_by)
        if (strcmp(*sharer, path) == 0)
            return true;
    return false;
}

static size_t count_sharing_variables(const struct holder_row *holder)
{
    size_t count = 0;

    VECTOR_EACH (sharer, &holder->shared_by)
        count += find_role_of_path(*sharer) != ROLE_NONE;
    return count;
}

/* A holder that alone has over half of the memory is also given what it shares. The others then have only its newest
 * items, as a loop's variables do. Any holder is given what it shares with no other variable. */
static void add_shared_to_leader(struct holder_shares *shares)
{
    VECTOR_EACH (leader, shares) {
        bool has_most = leader->bytes > shares->total_bytes / 2;

        VECTOR_EACH (share, shares) {
            if (share == leader || !is_shared_by(share->holder, leader->holder->path) ||
                (!has_most && count_sharing_variables(share->holder) > 1))
                continue;
            leader->bytes += share->bytes;
            share->bytes = 0;
        }
    }
}

/* Returns the shares of the snapshot of `last`, which are empty unless it has about what it should of the memory. */
static struct holder_shares judge_join(const struct holder_shares *joins, const struct holder_shares *last,
                                       const struct holder_query *query)
{
    const struct snapshot_row *row = &last->snapshot->row;
    struct holder_shares shares = {.snapshot = last->snapshot};
    bool has_rise = query->rise.end_ms > query->rise.start_ms;
    uint64_t expected = query->is_garbage ? 0 : expect_bytes(query, row->ms);

    if (!expect_most_bytes(query, row))
        return shares;
    VECTOR_EACH (share, last)
        if (!(is_in_flight(share->holder) && !share_is_most(share->bytes, last->total_bytes)) &&
            !(has_rise && is_beside_the_rise(share, joins, last, query)))
            add_share(&shares, share->holder, share->bytes);
    bool is_exact = row->ms >= query->rise.end_ms;
    if (shares.total_bytes <= expected / (is_exact ? 2 : RISE_TOLERANCE))
        shares.count = 0;
    if (is_exact)
        shares.total_bytes = MAX(shares.total_bytes, expected);
    add_shared_to_leader(&shares);
    keep_telling_shares(&shares);
    if (query->is_garbage)
        VECTOR_KEEP_IF(share, &shares, share->holder->kind == HOLDER_GARBAGE);
    if (add_up(&shares) <= shares.total_bytes / 2)
        shares.count = 0;
    return shares;
}

struct holder_shares holder_shares_find(const struct snapshot_series *series, const struct holder_query *query)
{
    AUTO_FREE struct holder_shares *joins = memory_allocate(series->count + 1, sizeof *joins);
    struct holder_shares best = {0};

    for (size_t index = 0; index < series->count; index++)
        joins[index] = join_stacks(&series->items[index], query);
    if (!query->is_garbage)
        drop_steady_locals(joins, series->count);
    for (size_t index = 0; index < series->count; index++) {
        struct holder_shares shares = judge_join(joins, &joins[index], query);

        if (shares.count && rate_shares(&shares, query) >= rate_shares(&best, query)) {
            VECTOR_FREE(&best);
            best = shares;
        } else {
            VECTOR_FREE(&shares);
        }
    }
    for (size_t index = 0; index < series->count; index++)
        VECTOR_FREE(&joins[index]);
    return best;
}

/* With no `process`, the recorded blocks count too. */
static uint64_t measure_holder(const struct holder_row *holder, const struct process *process)
{
    return process ? holder_count_unrecorded(holder, process) : holder->resident_bytes;
}

/* Memory may move from one path to another, so the holders are never said to gain more than they all did together. */
static struct holder_shares find_gains(const struct process *process, const struct stored_snapshot *earlier,
                                       const struct stored_snapshot *later)
{
    struct holder_shares shares = {.snapshot = later};
    uint64_t before = 0;

    VECTOR_EACH (holder, &later->holders)
        if (!holder->parent)
            add_share(&shares, holder, measure_holder(holder, process));
    if (!earlier)
        return shares;
    uint64_t after = shares.total_bytes;
    VECTOR_EACH (holder, &earlier->holders) {
        struct holder_share *share = holder->parent ? NULL : find_share(&shares, holder->path);

        before += holder->parent ? 0 : measure_holder(holder, process);
        if (share)
            drop_share(&shares, share, measure_holder(holder, process));
    }
    VECTOR_EACH (share, &shares)
        if (share->bytes / 2 > bytes_beyond(after, before))
            drop_share(&shares, share, share->bytes);
    return shares;
}

struct holder_shares holder_shares_of_unrecorded(const struct process *process, const struct stored_snapshot *earlier,
                                                 const struct stored_snapshot *later)
{
    struct holder_shares shares = find_gains(process, earlier, later);

    keep_telling_shares(&shares);
    return shares;
}

/* With one snapshot, a holder is certain only if no other is large enough to have the memory. */
static struct holder_shares find_only_candidate(const struct process *process, const struct stored_snapshot *snapshot,
                                                uint64_t expected)
{
    struct holder_shares shares = find_gains(process, NULL, snapshot);

    VECTOR_KEEP_IF(share, &shares, share->bytes > expected / 2 && holder_find_role(share->holder) != ROLE_NONE);
    if (shares.count != 1 || shares.items->bytes < expected - expected / RISE_TOLERANCE)
        shares.count = 0;
    else
        shares.items->bytes = MIN(shares.items->bytes, expected);
    shares.total_bytes = expected;
    return shares;
}

struct holder_shares holder_shares_find_by_change(const struct snapshot_series *series,
                                                  const struct holder_query *query, bool is_recorded)
{
    const struct process *process = is_recorded ? NULL : series->process;

    for (size_t count = series->count; count > 0; count--) {
        const struct stored_snapshot *later = &series->items[count - 1];
        uint64_t expected = expect_bytes(query, later->row.ms);
        uint64_t risen = bytes_beyond(expected, expect_bytes(query, series->items->row.ms));
        bool has_pair = risen > expected / LEAST_RISEN_SHARE;

        if (expected <= query->bytes / LEAST_SHARE)
            break;
        struct holder_shares shares =
            has_pair ? find_gains(process, series->items, later) : find_only_candidate(process, later, expected);
        keep_telling_shares(&shares);
        if (add_up(&shares) > MAX(shares.total_bytes, risen) / 2)
            return shares;
        VECTOR_FREE(&shares);
    }
    return (struct holder_shares){0};
}
