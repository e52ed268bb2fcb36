#include "analysis/rss/earlier.h"

#include "analysis/holders/snapshot_set.h"

bool earlier_split_find(struct earlier_split *split, struct recording *recording, const struct process *process,
                        const struct memory_row *sample, struct error *error)
{
    uint64_t part = sample->parts[PART_EARLIER];
    struct snapshot_row row;

    *split = (struct earlier_split){0};
    if (!snapshot_find_nearest(&row, recording, process, sample->ms, error))
        return false;
    if (!row.number || process->row.origin == STARTED_BY_SNAPSHOT)
        return true;
    *split = (struct earlier_split){true, row.ms, row.earlier_live_bytes, row.earlier_free_bytes};
    /* The sample and the snapshot are of different moments, so the part may be smaller than the snapshot found it. */
    double total = (double)row.earlier_live_bytes + (double)row.earlier_free_bytes;
    if (total > (double)part) {
        split->free_bytes = MIN((uint64_t)((double)row.earlier_free_bytes / total * (double)part), part);
        split->live_bytes = part - split->free_bytes;
    }
    return true;
}

bool earlier_is_most(const struct process *process, const struct memory_row *sample)
{
    uint64_t own = sample->rss - sample->parts[PART_FILE] - sample->parts[PART_SHARED] - sample->parts[PART_MEMTRACK];

    return process->row.origin == STARTED_BY_ATTACH && sample->parts[PART_EARLIER] > own / 2;
}
