#include "analysis/reports/ranks.h"

#include "analysis/reports/selection.h"
#include "base/constants.h"

/* Smaller differences are never reported. */
enum { LEAST_BYTES = 64 << 10, LEAST_RATE = 1 << 10, LEAST_COUNT = 100 };

/* The ranks, or the hosts, of the processes that pass the filter. */
struct peers {
    bool are_hosts;
    VECTOR(const struct process_row *) firsts; /* the first process of each */
    struct map numbers;                        /* indexes plus one */
    bool *is_launcher;                         /* by process id */
};

static void peers_deinit(struct peers *peers)
{
    VECTOR_FREE(&peers->firsts);
    map_deinit(&peers->numbers);
    free(peers->is_launcher);
}

/* Under srun or sbatch, torchrun itself has a rank from Slurm, and would be added to the worker with that number. So a
 * process whose child has another rank is taken for a launcher, and left out. */
static bool *find_launchers(const struct recording *recording)
{
    bool *is_launcher = memory_allocate(recording->processes.count + 1, sizeof *is_launcher);
    CLEANUP(map_deinit) struct map latest_by_pid = {0};

    VECTOR_EACH (process, &recording->processes) {
        const struct process_row *row = &process->row;
        uint32_t parent_id = map_get(&latest_by_pid, (uint32_t)row->parent_pid);
        const struct process_row *parent = parent_id ? &recording->processes.items[parent_id - 1].row : NULL;

        if (parent && parent->host == row->host && parent->rank != row->rank)
            is_launcher[parent_id] = true;
        map_put(&latest_by_pid, (uint32_t)row->pid, row->id);
    }
    return is_launcher;
}

/* A key for the process's rank or host, or 0 if it has none. Hosts are interned, so their pointers serve as keys. */
static uint64_t peer_key(const struct peers *peers, const struct process_row *process)
{
    if (peers->are_hosts)
        return (uintptr_t)process->host;
    return peers->is_launcher[process->id] ? 0 : (uint64_t)((int64_t)process->rank - STORE_UNKNOWN);
}

static bool find_peers(struct peers *peers, const struct analysis *analysis, bool are_hosts)
{
    peers_deinit(peers);
    peers->are_hosts = are_hosts;
    peers->is_launcher = find_launchers(analysis->recording);
    VECTOR_EACH (process, &analysis->recording->processes) {
        uint64_t key = peer_key(peers, &process->row);

        if (key && filter_has_process(&analysis->filter, process) &&
            map_number(&peers->numbers, key) > peers->firsts.count)
            *VECTOR_ADD(&peers->firsts) = &process->row;
    }
    return peers->firsts.count > 1;
}

static int compare_values(const void *left, const void *right)
{
    return ASCENDING(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The median of the sorted values, leaving out one that equals `own`. Of two middle values it takes the lower, since a
 * rank that is too high matters more than one that is too low. */
static uint64_t median_of_others(const uint64_t *sorted, size_t count, uint64_t own)
{
    size_t middle = (count - 2) / 2;

    return sorted[own <= sorted[middle] ? middle + 1 : middle];
}

static uint64_t distance(const struct odd_rank *odd)
{
    return absolute_difference(odd->value, odd->usual);
}

static bool stands_out(const struct odd_rank *odd, enum figure figure, size_t count)
{
    /* With fewer ranks than this, one that is too high would make the other look too low. */
    enum { FEWEST_TO_BE_LOW = 3 };
    uint64_t least = figure_is_in_bytes(figure) ? LEAST_BYTES : LEAST_COUNT;

    if (figure == FIGURE_RATE)
        least = LEAST_RATE;
    return distance(odd) > MAX(least, odd->usual / PERCENT * RANK_TOLERANCE_PERCENT) &&
           (odd->value > odd->usual || count >= FEWEST_TO_BE_LOW);
}

static void compare_heap(struct rank_comparison *comparison, const struct groups *groups, const struct peers *peers,
                         const char *heap)
{
    enum figure figure = comparison->figure;
    bool is_peak = figure == FIGURE_PEAK_BYTES || figure == FIGURE_PEAK_BLOCKS;
    size_t count = peers->firsts.count;
    AUTO_FREE uint64_t *values = memory_allocate(count, sizeof *values);
    AUTO_FREE uint64_t *sorted = memory_allocate(count, sizeof *sorted);

    VECTOR_EACH (row, &groups->rows) {
        uint32_t number = map_get(&peers->numbers, peer_key(peers, &row->process->row));
        bool counts = !comparison->only_leaks || (selection_is_leak(row) && !(row->label & LEAK_POOLED));

        if (number && groups->totals.items[row->total].heap == heap && counts)
            values[number - 1] =
                is_peak ? MAX(values[number - 1], row->figures[figure]) : values[number - 1] + row->figures[figure];
    }
    memcpy(sorted, values, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_values);
    for (size_t index = 0; index < count; index++) {
        const struct process_row *first = peers->firsts.items[index];
        struct odd_rank odd = {peers->are_hosts ? STORE_UNKNOWN : first->rank, first->host, heap, values[index],
                               median_of_others(sorted, count, values[index])};

        if (stands_out(&odd, figure, count))
            *VECTOR_ADD(&comparison->odd) = odd;
    }
}

static int compare_odd_ranks(const void *left_pointer, const void *right_pointer)
{
    const struct odd_rank *left = left_pointer;
    const struct odd_rank *right = right_pointer;

    return DESCENDING(distance(left), distance(right)) ?: ASCENDING(left->rank, right->rank);
}

void ranks_compare(struct rank_comparison *comparison, const struct groups *groups, enum figure figure)
{
    CLEANUP(peers_deinit) struct peers peers = {0};
    CLEANUP(map_deinit) struct map compared_heaps = {0};

    /* The time in the allocator is an estimate that varies with each machine's load. */
    if (groups->query.by != BY_PROCESS || figure == FIGURE_NANOSECONDS ||
        (!find_peers(&peers, groups->analysis, false) && !find_peers(&peers, groups->analysis, true)))
        return;
    comparison->count = peers.firsts.count;
    comparison->of_hosts = peers.are_hosts;
    comparison->figure = figure;
    VECTOR_EACH (total, &groups->totals) {
        if (!map_get(&compared_heaps, (uintptr_t)total->heap))
            compare_heap(comparison, groups, &peers, total->heap);
        map_put(&compared_heaps, (uintptr_t)total->heap, 1);
    }
    VECTOR_SORT(&comparison->odd, compare_odd_ranks);
}
