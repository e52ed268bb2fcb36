#include "analysis/findings/findings.h"

#include "analysis/findings/blocks.h"
#include "analysis/findings/earlier_holders.h"
#include "analysis/findings/holder_advice.h"
#include "analysis/findings/holders.h"
#include "analysis/findings/out_of_memory.h"
#include "analysis/findings/resident.h"
#include "analysis/rss/resident.h"
#include "base/text.h"
#include "base/units.h"
#include "store/tables/source_lines.h"

enum {
    TRIVIAL_SHARE = 100,         /* a finding under this share of the largest is trivial */
    LEAST_NOTED_BYTES = 4 << 20, /* the sentence on resident memory leaves out parts under this size */
    LEAST_NOTED_SHARE = 20,      /* and those under this share of RSS */
    MOST_PINNED_FACTOR = 3,      /* free memory of over this many times the blocks that pin it is a finding itself */
};

/* The process with the most resident memory. The remainder says what that memory is made of. */
struct largest {
    const struct process *process;
    uint64_t peak_rss;
    struct memory_row sample; /* its highest sample before it shut down */
    struct unlisted_memory unlisted;
};

struct gathering {
    struct findings *findings;
    struct analysis *analysis;
    struct largest largest;
    struct earlier_memory earlier;
    bool has_judged; /* some process ran for long enough to judge its growth */
};

static void gathering_deinit(struct gathering *gathering)
{
    named_holders_deinit(&gathering->earlier.holders);
}

static void note_growth(struct findings *findings, const struct process *process, size_t first)
{
    uint64_t rate = 0;

    for (size_t index = first; index < findings->list.count; index++) {
        const struct finding *finding = &findings->list.items[index];

        if (!finding->is_trivial && (finding->is_rising || finding->kind == FINDING_GREW))
            rate += finding->bytes_per_second;
    }
    if (rate)
        *VECTOR_ADD(&findings->growth) = (struct process_growth){process, rate};
}

/* Findings of blocks have already left out each suppressed stack. The others have one stack, which stands for all. */
static void drop_suppressed(struct finding_list *list, size_t first, struct analysis *analysis,
                            struct suppressions *suppressions)
{
    for (size_t end = list->count; end > first; end--) {
        struct finding *finding = &list->items[end - 1];

        if (suppressions_match_stack(suppressions, analysis, finding->suppressible_stack_id))
            finding_remove(list, finding);
    }
}

static bool rose_together(const struct finding *one, const struct finding *other)
{
    int64_t overlap_ms = MIN(one->to_ms, other->to_ms) - MAX(one->from_ms, other->from_ms);

    return overlap_ms > 0 && 2 * overlap_ms > other->to_ms - other->from_ms;
}

/* The largest finding of blocks that is on the line which pins the free memory, or that rose along with it. */
static struct finding *find_pinning_blocks(struct finding_list *list, size_t first, const struct finding *free_memory)
{
    struct finding *cause = NULL;
    uint64_t bytes = 0;

    for (struct finding *finding = list->items + first; finding < list->items + list->count; finding++) {
        if (!finding_is_of_blocks(finding) || finding->is_trivial ||
            !(finding_shares_line(finding, free_memory) || rose_together(finding, free_memory)))
            continue;
        bytes += finding->bytes;
        cause = !cause || finding->bytes > cause->bytes ? finding : cause;
    }
    return free_memory->bytes / MOST_PINNED_FACTOR <= bytes ? cause : NULL;
}

/* Blocks that pile up leave holes between them, which their allocator cannot give back. That free memory has the same
 * cause, so it becomes part of the blocks' finding. One process's findings are those from `first` on. */
static void fold_pinned_memory(struct finding_list *list, size_t first)
{
    for (size_t end = list->count; end > first; end--) {
        struct finding *finding = &list->items[end - 1];
        bool is_free = finding->kind == FINDING_ALLOCATOR_FREE || finding->kind == FINDING_POOL_FREE;
        struct finding *cause = is_free ? find_pinning_blocks(list, first, finding) : NULL;

        if (!cause)
            continue;
        cause->pinned_bytes += finding->bytes;
        finding_remove(list, finding);
    }
}

/* Growth has been noted by now, so what is learnt from snapshots does not change what --fail-on-growth sees. */
static bool consult_snapshots(struct gathering *gathering, size_t first, const struct line_table *table,
                              const struct rss_breakdown *breakdown, struct error *error)
{
    struct analysis *analysis = gathering->analysis;
    struct finding_list *list = &gathering->findings->list;
    CLEANUP(snapshot_series_deinit) struct snapshot_series series = {0};
    bool wants_earlier = process_has_earlier_memory(breakdown->process) && !analysis->filter.heap &&
                         !filter_selects_stacks(&analysis->filter);

    if (list->count == first && !wants_earlier)
        return true;
    if (!snapshot_series_load(&series, analysis->recording, breakdown->process, error))
        return false;
    for (size_t index = first; index < list->count; index++)
        finding_find_holders(&list->items[index], analysis, table, &series);
    if (wants_earlier) {
        findings_add_unrecorded_growth(list, first, &series, &analysis->filter);
        earlier_memory_consider(&gathering->earlier, &series, breakdown, &analysis->filter);
    }
    return true;
}

static bool add_process(struct gathering *gathering, const struct process *process, struct suppressions *suppressions,
                        struct error *error)
{
    struct analysis *analysis = gathering->analysis;
    struct findings *findings = gathering->findings;
    CLEANUP(line_table_deinit) struct line_table table = {0};
    CLEANUP(rss_breakdown_deinit) struct rss_breakdown breakdown = {0};
    struct unlisted_memory unlisted = {0};
    size_t first = findings->list.count;

    if (!rss_breakdown_load(&breakdown, analysis, process, error) ||
        !line_table_load(&table, analysis, process, suppressions, error) ||
        !findings_add_blocks(&findings->list, &unlisted, analysis, &table, &breakdown, error))
        return false;
    /* A very short window shows what is free, but not whether it stays free. */
    bool is_short_window = analysis->filter.windowed && !trend_can_be_judged(&breakdown.clock);
    if (!is_short_window && !findings_add_resident(&findings->list, analysis, &breakdown, error))
        return false;
    drop_suppressed(&findings->list, first, analysis, suppressions);
    note_growth(findings, process, first);
    fold_pinned_memory(&findings->list, first);
    if (!consult_snapshots(gathering, first, &table, &breakdown, error) ||
        !findings_add_out_of_memory(&findings->list, analysis, process, error))
        return false;
    findings->is_scanned |= table.is_scanned;
    if (!table.is_scanned && process->row.origin != STARTED_BY_SNAPSHOT && leaks_needs_scan(process))
        findings->unscanned_processes++;
    gathering->has_judged |= trend_can_be_judged(&breakdown.clock);
    if (breakdown.sample && breakdown.peak_rss > gathering->largest.peak_rss)
        gathering->largest = (struct largest){process, breakdown.peak_rss, *breakdown.sample, unlisted};
    return true;
}

static bool is_same_cause(const struct finding *one, const struct finding *other)
{
    if (!one->line_row && !other->line_row && one->holders.count && other->holders.count &&
        strcmp(one->holders.items->path, other->holders.items->path) != 0)
        return false;
    return one->kind == other->kind && finding_shares_line(one, other) &&
           (finding_is_of_blocks(one) || one->kind == FINDING_GARBAGE || text_is_same(one->what, other->what));
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *one = left;
    const struct finding *other = right;
    int order = DESCENDING(one->kind == FINDING_OUT_OF_MEMORY, other->kind == FINDING_OUT_OF_MEMORY);

    order = order ?: DESCENDING(one->bytes, other->bytes);
    order = order ?: ASCENDING(one->process, other->process);
    return order ?: ASCENDING(one->stack_id, other->stack_id);
}

static bool lived_together(const struct process_row *one, const struct process_row *other)
{
    return (one->ended_ms == STORE_UNKNOWN || one->ended_ms >= other->started_ms) &&
           (other->ended_ms == STORE_UNKNOWN || other->ended_ms >= one->started_ms);
}

/* Adds `other` to a finding with the same cause. Sizes are not added for a request that failed in several processes,
 * nor for workers that ran one after another, since their memory was never needed at the same time. */
static void absorb(struct finding *kept, struct finding *other)
{
    /* Of several workers, only some may have a snapshot. */
    if (!kept->holders.count && other->process != kept->process) {
        kept->holders = other->holders;
        other->holders = (struct named_holders){0};
    }
    if (kept->kind != FINDING_LOST && !lived_together(&kept->process->row, &other->process->row))
        return;
    if (other->process != kept->process)
        kept->processes++;
    if (kept->kind == FINDING_OUT_OF_MEMORY)
        return;
    kept->bytes += other->bytes;
    kept->blocks += other->blocks;
    kept->pinned_bytes += other->pinned_bytes;
    kept->bytes_per_second += other->is_rising == kept->is_rising ? other->bytes_per_second : 0;
    kept->is_estimate |= other->is_estimate;
}

static void fold_trivia(struct findings *findings, uint64_t least_bytes)
{
    size_t kept = 0;

    VECTOR_EACH (finding, &findings->list) {
        if (finding->kind == FINDING_OUT_OF_MEMORY || (!finding->is_trivial && finding->bytes >= least_bytes)) {
            findings->list.items[kept++] = *finding;
            continue;
        }
        findings->trivial_count++;
        findings->trivial_bytes += finding->bytes;
        findings->trivial_lost_bytes += finding->kind == FINDING_LOST ? finding->bytes : 0;
        finding_deinit(finding);
    }
    findings->list.count = kept;
}

/* One line may have the same cause in several workers, or in both blocks and mappings. The largest absorbs all. */
static void merge_causes(struct finding_list *list)
{
    size_t kept = 0;

    VECTOR_SORT(list, compare_findings);
    VECTOR_EACH (finding, list) {
        struct finding *same = list->items;

        while (same < list->items + kept && !is_same_cause(same, finding))
            same++;
        if (same == list->items + kept) {
            list->items[kept++] = *finding;
            continue;
        }
        absorb(same, finding);
        finding_deinit(finding);
    }
    list->count = kept;
    VECTOR_SORT(list, compare_findings);
}

static uint64_t find_largest_bytes(const struct finding_list *list)
{
    VECTOR_EACH (finding, list)
        if (finding->kind != FINDING_OUT_OF_MEMORY)
            return finding->bytes;
    return 0;
}

static char *give_verdict(const struct gathering *gathering)
{
    const struct findings *findings = gathering->findings;
    bool has_no_loss = findings->is_scanned && !findings->trivial_lost_bytes;

    if (gathering->earlier.process)
        return earlier_memory_give_verdict(&gathering->earlier, gathering->analysis, findings->is_too_early);
    if (recording_has_only_snapshots(gathering->analysis->recording))
        return text_copy("A snapshot does not show what grows, and no holder in this one is large.");
    if (!findings->is_too_early)
        return text_format("%s%s keeps growing.", has_no_loss ? "Nothing is lost, and nothing" : "Nothing",
                           findings->trivial_count ? " of any size" : "");
    const char *why = "The run was too short to judge growth.";
    if (gathering->analysis->filter.windowed)
        why = "The window is too short to judge growth.";
    else if (gathering->analysis->recording->being_written)
        why = "It is too early to say whether anything grows.";
    return text_format("%s%s", has_no_loss ? "Nothing is lost. " : "", why);
}

static void note_part(char **parts, uint64_t bytes, uint64_t rss, const char *what)
{
    if (bytes >= MAX(LEAST_NOTED_BYTES, rss / LEAST_NOTED_SHARE))
        text_append(parts, ", ", "%s %s", size_format(bytes).text, what);
}

/* Where the findings explain little, the user still wants to know what the memory is. */
static void account_for_memory(char **text, const struct gathering *gathering)
{
    const struct largest *largest = &gathering->largest;
    const uint64_t *parts = largest->sample.parts;
    uint64_t rss = largest->sample.rss;
    uint64_t import_bytes = MIN(largest->unlisted.import_bytes, parts[PART_HEAP_LIVE]);
    uint64_t used_bytes = parts[PART_HEAP_LIVE] - import_bytes;
    struct finding top = {0};
    AUTO_FREE char *list = NULL;

    finding_locate(&top, gathering->analysis, largest->unlisted.largest_stack_id);
    AUTO_FREE char *line = largest->unlisted.largest_bytes >= used_bytes / 2 ? finding_describe_line(&top) : NULL;
    AUTO_FREE char *in_use = line ? text_format("in use (most from %s)", line) : text_copy("in use");
    note_part(&list, used_bytes, rss, in_use);
    note_part(&list, import_bytes, rss, "taken by imports");
    note_part(&list, parts[PART_FILE] + parts[PART_DATA], rss, "of code and files");
    note_part(&list, resident_free_bytes(&largest->sample), rss, "kept free for reuse");
    note_part(&list, parts[PART_MMAP] + parts[PART_SHARED], rss, "in mappings");
    note_part(&list, parts[PART_EARLIER] + parts[PART_COPY_ON_WRITE], rss, "from before the recording");
    if (!list)
        return;
    text_append(text, " ", "Resident memory");
    if (gathering->analysis->recording->processes.count > 1)
        text_append(text, " ", "in %s", largest->process->title);
    text_append(text, " ", "reached %s: %s.", size_format(rss).text, list);
}

static bool is_mostly_explained(const struct gathering *gathering)
{
    const struct memory_row *sample = &gathering->largest.sample;
    uint64_t set_aside = sample->parts[PART_FILE] + sample->parts[PART_DATA] + sample->parts[PART_MEMTRACK] +
                         gathering->largest.unlisted.import_bytes;
    uint64_t explained = 0;

    VECTOR_EACH (finding, &gathering->findings->list)
        explained += finding->bytes + finding->pinned_bytes;
    return explained && 2 * explained + set_aside + LEAST_NOTED_BYTES >= sample->rss;
}

static char *describe_remainder(const struct gathering *gathering)
{
    const struct findings *findings = gathering->findings;
    const struct filter *filter = &gathering->analysis->filter;
    const char *trivia = findings->trivial_lost_bytes ? "lost or growing" : "growing";
    char *text = NULL;

    if (findings->trivial_count)
        text_append(&text, " ", "Too small to list: %s %s in %s%s place%s.", size_format(findings->trivial_bytes).text,
                    findings->trivial_lost_bytes == findings->trivial_bytes ? "lost" : trivia,
                    count_format(findings->trivial_count).text, findings->list.count ? " more" : "",
                    plural(findings->trivial_count));
    if (gathering->earlier.process && findings->list.count) {
        AUTO_FREE char *earlier = earlier_memory_describe(&gathering->earlier, gathering->analysis);

        text_append(&text, " ", "%s", earlier);
    }
    if (gathering->largest.process && gathering->largest.process != gathering->earlier.process &&
        !recording_has_only_snapshots(gathering->analysis->recording) && !is_mostly_explained(gathering) &&
        !filter->heap && !filter_selects_stacks(filter))
        account_for_memory(&text, gathering);
    return text;
}

bool findings_gather(struct findings *findings, struct analysis *analysis, struct suppressions *suppressions,
                     struct error *error)
{
    CLEANUP(gathering_deinit) struct gathering gathering = {.findings = findings, .analysis = analysis};

    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process) && !add_process(&gathering, process, suppressions, error))
            return false;
    fold_trivia(findings, 0);
    merge_causes(&findings->list);
    fold_trivia(findings, find_largest_bytes(&findings->list) / TRIVIAL_SHARE);
    VECTOR_EACH (finding, &findings->list) {
        finding->source =
            source_lines_find(analysis->recording, finding->process, finding->line.file, finding->line.line);
        finding_apply_holders(finding);
    }
    findings->is_too_early = !gathering.has_judged;
    findings->verdict = findings->list.count ? NULL : give_verdict(&gathering);
    findings->remainder = describe_remainder(&gathering);
    findings->earlier_process = gathering.earlier.process;
    findings->earlier_holders = gathering.earlier.holders;
    gathering.earlier.holders = (struct named_holders){0};
    return true;
}

void findings_deinit(struct findings *findings)
{
    VECTOR_EACH (finding, &findings->list)
        finding_deinit(finding);
    VECTOR_FREE(&findings->list);
    VECTOR_FREE(&findings->growth);
    named_holders_deinit(&findings->earlier_holders);
    free(findings->verdict);
    free(findings->remainder);
}
