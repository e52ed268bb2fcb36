#include "analysis/findings/findings.h"

#include <sys/param.h>

#include "analysis/findings/blocks.h"
#include "analysis/findings/out_of_memory.h"
#include "analysis/findings/resident.h"
#include "analysis/findings/side_effects.h"
#include "base/text.h"
#include "base/units.h"
#include "store/tables/source_lines.h"

enum {
    TRIVIAL_SHARE = 100,         /* of the largest finding */
    LEAST_NOTED_BYTES = 4 << 20, /* of what a sentence on resident memory mentions */
    LEAST_NOTED_SHARE = 20,
};

/* The process with the most resident memory, for which the remainder accounts. */
struct largest {
    const struct process *process;
    uint64_t peak_rss;
    struct memory_row sample; /* its highest before it shut down */
    struct level_memory level;
};

struct gathering {
    struct findings *findings;
    struct analysis *analysis;
    struct largest largest;
    size_t judged;
};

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

/* Findings of blocks leave out each suppressed stack. The others have one stack, which stands for all. */
static void drop_suppressed(struct finding_list *list, size_t first, struct analysis *analysis,
                            struct suppressions *suppressions)
{
    for (size_t index = list->count; index-- > first;) {
        struct finding *finding = &list->items[index];
        struct counter_set_key key = {.stack_id = finding->stack_id, .heap = HEAP_MMAP};
        bool has_own_stack = finding->kind == FINDING_FILLING || finding->kind == FINDING_SHARED ||
                             finding->kind == FINDING_STACKS || finding->kind == FINDING_GARBAGE;

        /* A thread is known by the TLS that the loader makes for it, and the loader's blocks are suppressed. */
        if (finding->kind == FINDING_STACKS)
            key.stack_id = attribution_find_user_line(analysis->attribution, key.stack_id).position.node;
        if (has_own_stack && finding->stack_id && suppressions_match(suppressions, analysis, &key))
            finding_remove(list, finding);
    }
}

static bool add_process(struct gathering *gathering, const struct process *process, struct suppressions *suppressions,
                        struct error *error)
{
    struct analysis *analysis = gathering->analysis;
    struct findings *findings = gathering->findings;
    CLEANUP(line_table_deinit) struct line_table table = {0};
    CLEANUP(rss_breakdown_deinit) struct rss_breakdown breakdown = {0};
    struct level_memory level = {0};
    size_t first = findings->list.count;

    if (!rss_breakdown_load(&breakdown, analysis, process, error) ||
        !line_table_load(&table, analysis, process, suppressions, error) ||
        !findings_add_blocks(&findings->list, &level, analysis, &table, &breakdown, error))
        return false;
    /* A glimpse shows what is free, but not whether it stays so. */
    bool is_glimpse = analysis->filter.windowed && !trend_can_be_judged(&breakdown.clock);
    if (!is_glimpse && !findings_add_resident(&findings->list, analysis, &breakdown, error))
        return false;
    drop_suppressed(&findings->list, first, analysis, suppressions);
    note_growth(findings, process, first);
    findings_fold_side_effects(&findings->list, first);
    if (!findings_add_out_of_memory(&findings->list, analysis, process, error))
        return false;
    findings->is_scanned |= table.is_scanned;
    findings->unscanned_processes += !table.is_scanned && process->row.ending != ENDED_BY_EXEC;
    gathering->judged += trend_can_be_judged(&breakdown.clock);
    if (breakdown.sample && breakdown.peak_rss > gathering->largest.peak_rss)
        gathering->largest = (struct largest){process, breakdown.peak_rss, *breakdown.sample, level};
    return true;
}

static bool is_same_cause(const struct finding *one, const struct finding *other)
{
    return one->kind == other->kind && finding_shares_line(one, other) &&
           (one->kind <= FINDING_GARBAGE || text_is_same(one->what, other->what));
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *one = left;
    const struct finding *other = right;

    if ((one->kind == FINDING_OUT_OF_MEMORY) != (other->kind == FINDING_OUT_OF_MEMORY))
        return one->kind == FINDING_OUT_OF_MEMORY ? -1 : 1;
    if (one->bytes != other->bytes)
        return one->bytes > other->bytes ? -1 : 1;
    if (one->process != other->process)
        return one->process < other->process ? -1 : 1;
    return (one->stack_id > other->stack_id) - (one->stack_id < other->stack_id);
}

static void rank(struct finding_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_findings);
}

static bool lived_together(const struct process_row *one, const struct process_row *other)
{
    return (one->ended_ms == STORE_UNKNOWN || one->ended_ms >= other->started_ms) &&
           (other->ended_ms == STORE_UNKNOWN || other->ended_ms >= one->started_ms);
}

/* A request that failed in several processes is no larger for that. Nor is the growth of workers that take turns. */
static void absorb(struct finding *kept, const struct finding *other)
{
    if (kept->kind != FINDING_LOST && !lived_together(&kept->process->row, &other->process->row))
        return;
    kept->processes += other->process != kept->process;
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

/* One line may have a cause in several workers, or in both blocks and mappings. The largest stands for them all. */
static void merge_causes(struct finding_list *list)
{
    size_t kept = 0;

    rank(list);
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
    rank(list);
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
    const char *lost = findings->is_scanned && !findings->trivial_lost_bytes ? "Nothing is lost" : NULL;

    if (!findings->is_too_early)
        return text_format("%s%sothing%s keeps growing.", lost ? lost : "", lost ? ", and n" : "N",
                           findings->trivial_count ? " of any size" : "");
    const char *why = gathering->analysis->filter.windowed            ? "The window is too short to judge growth."
                      : gathering->analysis->recording->being_written ? "It is too early to say whether anything grows."
                                                                      : "The run was too short to judge growth.";
    return text_format("%s%s%s", lost ? lost : "", lost ? ". " : "", why);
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
    uint64_t import_bytes = MIN(largest->level.import_bytes, parts[PART_HEAP_LIVE]);
    uint64_t used_bytes = parts[PART_HEAP_LIVE] - import_bytes;
    struct finding level = {0};
    AUTO_FREE char *list = NULL;

    finding_locate(&level, gathering->analysis, largest->level.largest_stack_id);
    AUTO_FREE char *line = largest->level.largest_bytes >= used_bytes / 2 ? finding_describe_line(&level) : NULL;
    AUTO_FREE char *in_use = line ? text_format("in use (most from %s)", line) : text_copy("in use");
    note_part(&list, used_bytes, rss, in_use);
    note_part(&list, import_bytes, rss, "taken by imports");
    note_part(&list, parts[PART_FILE] + parts[PART_DATA], rss, "of code and files");
    note_part(&list, parts[PART_ALLOCATOR_FREE] + parts[PART_POOL_FREE], rss, "kept free for reuse");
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
                         gathering->largest.level.import_bytes;
    uint64_t explained = 0;

    VECTOR_EACH (finding, &gathering->findings->list)
        explained += finding->bytes + finding->pinned_bytes;
    return explained && 2 * explained + set_aside + LEAST_NOTED_BYTES >= sample->rss;
}

static char *describe_remainder(const struct gathering *gathering)
{
    const struct findings *findings = gathering->findings;
    const struct filter *filter = &gathering->analysis->filter;
    char *text = NULL;

    if (findings->trivial_count)
        text_append(&text, " ", "Too small to list: %s %s in %s%s place%s.", size_format(findings->trivial_bytes).text,
                    findings->trivial_lost_bytes == findings->trivial_bytes ? "lost"
                    : findings->trivial_lost_bytes                          ? "lost or growing"
                                                                            : "growing",
                    count_format(findings->trivial_count).text, findings->list.count ? " more" : "",
                    plural(findings->trivial_count));
    if (gathering->largest.process && !is_mostly_explained(gathering) && !filter->heap && !filter->module &&
        !filter->under)
        account_for_memory(&text, gathering);
    return text;
}

bool findings_gather(struct findings *findings, struct analysis *analysis, struct suppressions *suppressions,
                     struct error *error)
{
    struct gathering gathering = {.findings = findings, .analysis = analysis};

    VECTOR_EACH (process, &analysis->recording->processes)
        if (filter_has_process(&analysis->filter, process) && !add_process(&gathering, process, suppressions, error))
            return false;
    fold_trivia(findings, 0);
    merge_causes(&findings->list);
    fold_trivia(findings, find_largest_bytes(&findings->list) / TRIVIAL_SHARE);
    VECTOR_EACH (finding, &findings->list)
        finding->source =
            source_lines_find(analysis->recording, finding->process, finding->line.file, finding->line.line);
    findings->is_too_early = !gathering.judged;
    findings->verdict = findings->list.count ? NULL : give_verdict(&gathering);
    findings->remainder = describe_remainder(&gathering);
    return true;
}

void findings_deinit(struct findings *findings)
{
    VECTOR_EACH (finding, &findings->list)
        finding_deinit(finding);
    VECTOR_FREE(&findings->list);
    VECTOR_FREE(&findings->growth);
    free(findings->verdict);
    free(findings->remainder);
}
