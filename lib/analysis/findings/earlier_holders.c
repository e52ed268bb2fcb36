#include "analysis/findings/earlier_holders.h"

#include "analysis/rss/earlier.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LEAST_GAIN = 8 << 20,
    LEAST_HOLDER_BYTES = 8 << 20,
    LEAST_EARLIER_BYTES = 32 << 20, /* of a process with no such holder */
};

static bool is_named(const struct finding_list *list, size_t first, const char *path)
{
    for (size_t index = first; index < list->count; index++)
        VECTOR_EACH (holder, &list->items[index].holders)
            if (strcmp(holder->path, path) == 0)
                return true;
    return false;
}

static void add_gain(struct finding_list *list, const struct process *process, const struct holder_share *share,
                     const struct stored_snapshot *earlier, const struct stored_snapshot *later)
{
    struct finding *finding = finding_add(list, FINDING_GREW, process, share->bytes);
    struct holder_shares alone = {.snapshot = later, .total_bytes = share->bytes};

    *VECTOR_ADD(&alone) = *share;
    finding->holders = named_holders_make(alone);
    finding->from_ms = earlier->row.ms;
    finding->to_ms = later->row.ms;
    finding->what = text_copy(finding->holders.items->contents.telling ?: "blocks that were not recorded");
    finding->headline = text_format("piled up between the snapshots at %s and %s",
                                    duration_format(finding->from_ms).text, duration_format(finding->to_ms).text);
    finding_guess(finding, "Bound or clear what keeps it.");
    finding_advise(finding, "If this is data that is meant to stay, nothing is wrong.");
}

void findings_add_unrecorded_growth(struct finding_list *list, size_t first, const struct snapshot_series *series,
                                    const struct filter *filter)
{
    const struct stored_snapshot *earlier = NULL;
    const struct stored_snapshot *later = NULL;

    VECTOR_EACH (snapshot, series) {
        if (!filter_has_moment(filter, snapshot->row.ms))
            continue;
        earlier = earlier ?: snapshot;
        later = snapshot;
    }
    if (earlier == later)
        return;
    AUTO_FREE_VECTOR struct holder_shares gains = holder_shares_of_unrecorded(series->process, earlier, later);
    VECTOR_EACH (share, &gains)
        if (share->bytes >= LEAST_GAIN && !is_named(list, first, share->holder->path))
            add_gain(list, series->process, share, earlier, later);
}

void earlier_memory_consider(struct earlier_memory *most, const struct snapshot_series *series,
                             const struct rss_breakdown *breakdown, const struct filter *filter)
{
    const struct process *process = series->process;
    const struct stored_snapshot *latest = NULL;
    struct earlier_memory earlier = {.process = process};
    struct holder_shares shares = {0};

    VECTOR_EACH (snapshot, series)
        if (!filter->windowed || snapshot->row.ms <= filter->to_ms)
            latest = snapshot;
    if (process->row.origin == STARTED_BY_SNAPSHOT && latest)
        earlier.bytes = latest->row.anonymous_bytes;
    else if (breakdown->last && earlier_is_most(process, breakdown->last))
        earlier.bytes = breakdown->last->parts[PART_EARLIER];
    if (earlier.bytes <= most->bytes)
        return;
    if (latest) {
        shares = holder_shares_of_unrecorded(process, NULL, latest);
        VECTOR_KEEP_IF(share, &shares, share->bytes >= LEAST_HOLDER_BYTES);
        earlier.has_snapshot = true;
        earlier.free_bytes = latest->row.earlier_free_bytes > earlier.bytes / 4 ? latest->row.earlier_free_bytes : 0;
    }
    earlier.holders = named_holders_make(shares);
    if (!earlier.holders.count && earlier.bytes < LEAST_EARLIER_BYTES)
        return;
    named_holders_deinit(&most->holders);
    *most = earlier;
}

static void append_holder(char **text, const struct named_holder *holder)
{
    const char *verb = holder->kind == HOLDER_REACHABLE && !holder->is_shared ? "is held by " : "is in ";

    text_append(text, "; ", "%s %s%s", size_format(holder->bytes).text, holder->is_shared ? "is " : verb,
                holder->label);
    if (holder->contents.telling && !strstr(holder->label, holder->contents.telling))
        text_append(text, ", ", "with %s objects", holder->contents.telling);
}

char *earlier_memory_describe(const struct earlier_memory *earlier, const struct analysis *analysis)
{
    const struct process *process = earlier->process;
    bool is_untraced = process->row.origin == STARTED_BY_SNAPSHOT;
    char *text =
        text_format("%s has %s %s", analysis->recording->processes.count > 1 ? process->title : "The process",
                    size_format(earlier->bytes).text, is_untraced ? "of anonymous memory" : "from before the attach");
    AUTO_FREE char *parts = NULL;

    VECTOR_EACH (holder, &earlier->holders)
        append_holder(&parts, holder);
    if (earlier->free_bytes)
        text_append(&parts, "; ", "%s is free, but allocators keep it", size_format(earlier->free_bytes).text);
    if (parts)
        text_append(&text, ": ", "%s.", parts);
    else if (earlier->has_snapshot)
        text_append(&text, ", ", "of which no one variable keeps much.");
    else
        text_append(&text, ". ", "To see what keeps that, run memtrack snapshot %d while it lives.", process->row.pid);
    return text;
}

char *earlier_memory_give_verdict(const struct earlier_memory *earlier, const struct analysis *analysis,
                                  bool is_too_early)
{
    AUTO_FREE char *description = earlier_memory_describe(earlier, analysis);
    const char *growth =
        is_too_early ? "The recording is too short to judge growth." : "No growth was seen since the attach.";

    if (earlier->process->row.origin == STARTED_BY_SNAPSHOT)
        growth = "A snapshot shows what keeps memory, not what grows.";
    return text_format("%s %s", growth, description);
}
