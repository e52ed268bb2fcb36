#include "analysis/holders/snapshot_set.h"

#include "base/sort.h"
#include "base/text.h"

enum { NOTABLE_FREE_SHARE = 10, NOTABLE_FREE_BYTES = 4 << 20, LONGEST_SERIES = 24 };

enum likeness { SAME_PID, SAME_ROLE, ONLY_ONE_LEFT };

static bool are_alike(const struct process_row *one, const struct process_row *other, enum likeness likeness)
{
    if (likeness == ONLY_ONE_LEFT)
        return true;
    if (likeness == SAME_PID && (one->pid != other->pid || !text_is_same(one->host, other->host)))
        return false;
    return one->rank == other->rank && text_is_same(one->command, other->command);
}

static void drop_tear_down(struct snapshot_rows *rows)
{
    bool has_whole = false;

    VECTOR_EACH (row, rows)
        has_whole |= !row->is_tearing_down;
    VECTOR_KEEP_IF(row, rows, !row->is_tearing_down || !has_whole);
}

static int compare_times(const void *left, const void *right)
{
    const struct snapshot_row *one = left;
    const struct snapshot_row *other = right;

    return ASCENDING(one->ms, other->ms) ?: ASCENDING(one->process_id, other->process_id);
}

/* Merging several files of `memtrack snapshot` gives one process an image for each. The first gets all their rows. */
static bool load_untraced_rows(struct snapshot_rows *rows, struct recording *recording, const struct process *process,
                               struct error *error)
{
    VECTOR_EACH (other, &recording->processes) {
        if (other->row.origin != STARTED_BY_SNAPSHOT || !are_alike(&process->row, &other->row, SAME_PID))
            continue;
        if (other < process)
            return true;
        if (!snapshot_rows_load(rows, recording, other, error))
            return false;
    }
    VECTOR_SORT(rows, compare_times);
    return true;
}

/* How far a moment is from the time during which a snapshot was being taken. */
static double measure_distance(const struct snapshot_row *row, int64_t ms)
{
    double since_start = (double)ms - (double)row->ms;

    return since_start < 0 ? -since_start : MAX(since_start - (double)row->took_ms, 0);
}

static const struct snapshot_row *choose_latest(const struct snapshot_rows *rows, const struct filter *filter)
{
    const struct snapshot_row *latest = NULL;

    VECTOR_EACH (row, rows)
        if (!filter->windowed || row->ms <= filter->to_ms)
            latest = row;
    return latest;
}

/* A mark may be made just before its snapshot or just after it, so nearness decides, and not the order. */
static void choose_two(const struct snapshot_rows *rows, const struct filter *filter,
                       const struct snapshot_row **earlier, const struct snapshot_row **later)
{
    const struct snapshot_row *last = &rows->items[rows->count - 1];
    const struct snapshot_row *best_start = rows->items;
    bool has_end = filter->windowed && filter->to_ms != INT64_MAX;
    double least = 0;

    for (const struct snapshot_row *row = rows->items + 1; row <= last; row++) {
        double distance = measure_distance(best_start, filter->from_ms) + measure_distance(row, filter->to_ms);

        if (!*later || !has_end || distance < least) {
            *earlier = best_start;
            *later = row;
            least = distance;
        }
        if (measure_distance(row, filter->from_ms) <= measure_distance(best_start, filter->from_ms))
            best_start = row;
    }
}

static bool add_process(struct snapshot_set *set, struct analysis *analysis, const struct process *process,
                        struct error *error)
{
    AUTO_FREE_VECTOR struct snapshot_rows rows = {0};
    const struct snapshot_row *earlier = NULL;
    const struct snapshot_row *later = NULL;
    bool is_untraced = process->row.origin == STARTED_BY_SNAPSHOT;
    struct filter filter = analysis->filter;

    /* An untraced image lasts only as long as its snapshot took, which says nothing of the process's life. */
    filter.windowed &= !is_untraced;
    if (!filter_has_process(&filter, process))
        return true;
    if (!(is_untraced ? load_untraced_rows : snapshot_rows_load)(&rows, analysis->recording, process, error))
        return false;
    drop_tear_down(&rows);
    if (!set->is_change)
        later = choose_latest(&rows, &analysis->filter);
    else if (rows.count > 1)
        choose_two(&rows, &analysis->filter, &earlier, &later);
    else
        set->unpaired += rows.count;
    if (!later)
        return true;
    struct snapshot_pair *pair = VECTOR_ADD(set);
    pair->process = recording_find_process(analysis->recording, later->process_id);
    return stored_snapshot_load(&pair->later, analysis->recording, later, error) &&
           (!earlier || stored_snapshot_load(&pair->earlier, analysis->recording, earlier, error));
}

static int compare_pairs(const void *left, const void *right)
{
    const struct snapshot_pair *one = left;
    const struct snapshot_pair *other = right;

    return DESCENDING(one->later.row.anonymous_bytes, other->later.row.anonymous_bytes)
               ?: ASCENDING(one->process->row.id, other->process->row.id);
}

bool snapshot_set_load(struct snapshot_set *set, struct analysis *analysis, bool is_change, struct error *error)
{
    set->is_change = is_change;
    VECTOR_EACH (process, &analysis->recording->processes)
        if (!add_process(set, analysis, process, error))
            return false;
    VECTOR_SORT(set, compare_pairs);
    return true;
}

/* Returns how many pairs it made. A pair whose snapshot has been taken loses its process. */
static size_t match_processes(struct snapshot_set *set, struct snapshot_set *earlier, enum likeness likeness)
{
    size_t matched = 0;

    VECTOR_EACH (pair, set) {
        VECTOR_EACH (old, earlier) {
            if (pair->earlier.row.process_id || !old->process ||
                !are_alike(&pair->process->row, &old->process->row, likeness))
                continue;
            pair->earlier = old->later;
            *old = (struct snapshot_pair){0};
            matched++;
        }
    }
    return matched;
}

void snapshot_set_compare(struct snapshot_set *set, struct snapshot_set *earlier)
{
    size_t matched = match_processes(set, earlier, SAME_PID);

    matched += match_processes(set, earlier, SAME_ROLE);
    if (set->count == matched + 1 && earlier->count == matched + 1)
        match_processes(set, earlier, ONLY_ONE_LEFT);
    VECTOR_EACH (old, earlier)
        if (old->process)
            *VECTOR_ADD(set) = (struct snapshot_pair){.process = old->process, .earlier = old->later};
    VECTOR_FREE(earlier);
    set->is_change = true;
}

void snapshot_set_deinit(struct snapshot_set *set)
{
    VECTOR_EACH (pair, set) {
        stored_snapshot_deinit(&pair->earlier);
        stored_snapshot_deinit(&pair->later);
    }
    VECTOR_FREE(set);
}

bool snapshot_series_load(struct snapshot_series *series, struct recording *recording, const struct process *process,
                          struct error *error)
{
    AUTO_FREE_VECTOR struct snapshot_rows rows = {0};
    bool is_untraced = process->row.origin == STARTED_BY_SNAPSHOT;

    series->process = process;
    if (!(is_untraced ? load_untraced_rows : snapshot_rows_load)(&rows, recording, process, error))
        return false;
    drop_tear_down(&rows);
    for (size_t index = 0; index < rows.count; index++) {
        if (index && index + LONGEST_SERIES <= rows.count)
            continue;
        struct stored_snapshot *snapshot = VECTOR_ADD(series);
        if (!stored_snapshot_load(snapshot, recording, &rows.items[index], error))
            return false;
        /* The stacks of another image would not be of this one's heaps. */
        VECTOR_EACH (holder, &snapshot->holders)
            if (is_untraced)
                VECTOR_FREE(&holder->stacks);
        if (!snapshot->holders.count) {
            stored_snapshot_deinit(snapshot);
            series->count--;
        }
    }
    return true;
}

void snapshot_series_deinit(struct snapshot_series *series)
{
    VECTOR_EACH (snapshot, series)
        stored_snapshot_deinit(snapshot);
    VECTOR_FREE(series);
}

bool snapshot_find_nearest(struct snapshot_row *nearest, struct recording *recording, const struct process *process,
                           int64_t ms, struct error *error)
{
    AUTO_FREE_VECTOR struct snapshot_rows rows = {0};

    *nearest = (struct snapshot_row){0};
    if (!snapshot_rows_load(&rows, recording, process, error))
        return false;
    drop_tear_down(&rows);
    VECTOR_EACH (row, &rows)
        if (!nearest->number || measure_distance(row, ms) <= measure_distance(nearest, ms))
            *nearest = *row;
    return true;
}

bool recording_has_only_snapshots(const struct recording *recording)
{
    VECTOR_EACH (process, &recording->processes)
        if (process->row.origin != STARTED_BY_SNAPSHOT)
            return false;
    return recording->processes.count > 0;
}

bool snapshot_has_much_free(const struct snapshot_row *row)
{
    return row->free_bytes >= NOTABLE_FREE_BYTES && row->free_bytes >= row->anonymous_bytes / NOTABLE_FREE_SHARE;
}
