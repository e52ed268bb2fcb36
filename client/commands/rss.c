#include <inttypes.h>

#include "analysis/holders/snapshot_set.h"
#include "analysis/rss/earlier.h"
#include "analysis/rss/free_space.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"
#include "client/output/stack_text.h"
#include "client/output/trends.h"

enum { DEFAULT_PROCESSES = 3, PINS_SHOWN = 5, PINS_LISTED = 20 };
/* An amount is notable from 1/20 of the whole, and minor below 1/100. */
enum { NOTABLE_SHARE = 20, MINOR_SHARE = 100, MINOR_BYTES = 1 << 20 };

struct rss_report {
    struct report *report;
    VECTOR(struct rss_breakdown) breakdowns; /* those with a sample come first, the largest first */
    VECTOR(struct free_spaces) free_spaces;  /* for each breakdown that is shown */
    VECTOR(struct earlier_split) splits;     /* likewise */
    size_t shown;
    size_t sampled;
    struct tree_peak tree;
    struct advice_list advice;
};

static void rss_report_deinit(struct rss_report *rss)
{
    VECTOR_EACH (breakdown, &rss->breakdowns)
        rss_breakdown_deinit(breakdown);
    VECTOR_FREE(&rss->breakdowns);
    VECTOR_EACH (free_spaces, &rss->free_spaces)
        free_spaces_deinit(free_spaces);
    VECTOR_FREE(&rss->free_spaces);
    VECTOR_FREE(&rss->splits);
    advice_list_deinit(&rss->advice);
}

static int compare_breakdowns(const void *left, const void *right)
{
    const struct rss_breakdown *one = left;
    const struct rss_breakdown *other = right;
    uint64_t one_rss = one->sample ? one->sample->rss : 0;
    uint64_t other_rss = other->sample ? other->sample->rss : 0;

    return DESCENDING(one_rss, other_rss) ?: ASCENDING(one->process->row.id, other->process->row.id);
}

static void put_ranges(struct records *records, const struct rss_breakdown *breakdown)
{
    struct json *json = &records->json;
    AUTO_FREE char *list = NULL;

    if (!records_are_json(records)) {
        VECTOR_EACH (range, &breakdown->history.ranges)
            if (range->ms == breakdown->sample->ms)
                text_append(&list, " ", "0x%" PRIx64 "-0x%" PRIx64 ":%" PRIu64, range->start, range->end, range->bytes);
        records_put_text(records, list);
        return;
    }
    JSON_ARRAY (json, records_next_key(records)) {
        VECTOR_EACH (range, &breakdown->history.ranges) {
            if (range->ms != breakdown->sample->ms)
                continue;
            JSON_OBJECT (json, NULL) {
                json_put_count(json, "start", range->start);
                json_put_count(json, "end", range->end);
                json_put_count(json, "bytes", range->bytes);
            }
        }
    }
}

static void put_pins(struct records *records, const struct rss_breakdown *breakdown)
{
    JSON_FIRST_OBJECTS (&records->json, records_next_key(records), pin, breakdown->pins.items,
                        MIN(breakdown->pins.count, PINS_LISTED)) {
        json_put_count(&records->json, "blocks", pin->blocks);
        json_put_count(&records->json, "pinned_bytes", pin->bytes);
        records_write_site(records, pin->stack_id);
    }
}

/* Returns jemalloc's statistics from the moment nearest to the sample, or NULL if there are none. */
static const struct jemalloc_row *find_jemalloc(const struct rss_breakdown *breakdown)
{
    const struct jemalloc_row *nearest = NULL;

    VECTOR_EACH (row, &breakdown->history.jemalloc)
        if (!nearest || imaxabs(row->ms - breakdown->sample->ms) < imaxabs(nearest->ms - breakdown->sample->ms))
            nearest = row;
    return nearest;
}

static void put_jemalloc(struct records *records, const struct jemalloc_row *row)
{
    static const char *const names[JEMALLOC_FIGURES] = {"allocated", "active", "metadata", "resident", "retained"};

    JSON_OBJECT (&records->json, records_next_key(records)) {
        json_put_signed(&records->json, "ms", row->ms);
        for (size_t figure = 0; figure < JEMALLOC_FIGURES; figure++)
            json_put_count(&records->json, names[figure], row->bytes[figure]);
    }
}

static void print_jemalloc(const struct report *report, const struct jemalloc_row *row)
{
    const uint64_t *bytes = row->bytes;
    uint64_t needed = bytes[JEMALLOC_ACTIVE] + bytes[JEMALLOC_METADATA];

    prose_print(report, STYLE_PLAIN,
                "At %s jemalloc counted %s allocated, %s of gaps in pages in use, up to %s of free pages not yet "
                "returned, and %s of metadata.",
                duration_format(row->ms).text, size_format(bytes[JEMALLOC_ALLOCATED]).text,
                size_format(bytes[JEMALLOC_ACTIVE] - MIN(bytes[JEMALLOC_ALLOCATED], bytes[JEMALLOC_ACTIVE])).text,
                size_format(bytes[JEMALLOC_RESIDENT] - MIN(needed, bytes[JEMALLOC_RESIDENT])).text,
                size_format(bytes[JEMALLOC_METADATA]).text);
}

static void put_part(struct records *records, const struct rss_breakdown *breakdown, const struct earlier_split *split,
                     enum memory_part part)
{
    const struct memory_row *sample = breakdown->sample;
    bool is_split = part == PART_EARLIER && split->is_known;

    process_put_values(records, breakdown->process);
    records_put_text(records, memory_part_names[part]);
    records_put_count(records, sample->parts[part]);
    records_put_text(records, trend_names[breakdown->trends[part].kind]);
    records_put_count(records, breakdown->trends[part].bytes_per_second);
    records_put_signed(records, sample->ms);
    records_put_count(records, sample->rss);
    records_put_count(records, sample->pss);
    records_put_count(records, breakdown->peak_rss);
    records_put_optional(records, part == PART_MMAP, sample->mmap_reserved);
    if (part == PART_UNEXPLAINED)
        put_ranges(records, breakdown);
    else
        records_put_text(records, NULL);
    records_put_optional(records, is_split, split->live_bytes);
    records_put_optional(records, is_split, split->free_bytes);
    if (!records_are_json(records))
        return;
    if (part == PART_ALLOCATOR_FREE)
        put_pins(records, breakdown);
    else
        records_put_text(records, NULL);
    records_put_series(records, &breakdown->series[part]);
    if (part == PART_ALLOCATOR_FREE && breakdown->history.jemalloc.count)
        put_jemalloc(records, find_jemalloc(breakdown));
    else
        records_put_text(records, NULL);
}

static void print_records(struct rss_report *rss)
{
    CLEANUP(records_deinit) struct records records = {.report = rss->report};

    records_add_columns(&records, PROCESS_KEYS, "part", "bytes", "trend", "bytes_per_second", "ms", "rss_bytes",
                        "pss_bytes", "peak_rss_bytes", "reserved_bytes", "ranges", "live_bytes", "free_bytes",
                        records_are_json(&records) ? "pins" : NULL, "series", "jemalloc", NULL);
    for (size_t index = 0; index < rss->shown; index++)
        for (enum memory_part part = 0; part < MEMORY_PARTS; part++)
            put_part(&records, &rss->breakdowns.items[index], &rss->splits.items[index], part);
    JSON_OBJECT (&records.extras, "tree") {
        json_put_count(&records.extras, "pss_bytes", rss->tree.pss);
        json_put_signed(&records.extras, "ms", rss->tree.ms);
        json_put_count(&records.extras, "processes", rss->tree.processes);
    }
    advice_write_json(&records.extras, &rss->advice);
    records_finish(&records, (rss->sampled - rss->shown) * MEMORY_PARTS);
}

static void put_unexplained_ranges(struct table *table, const struct rss_breakdown *breakdown)
{
    const struct memory_row *sample = breakdown->sample;
    bool is_notable = sample->parts[PART_UNEXPLAINED] >= sample->rss / NOTABLE_SHARE ||
                      breakdown->trends[PART_UNEXPLAINED].kind == TREND_GROWING;

    VECTOR_EACH (range, &breakdown->history.ranges)
        if (is_notable && range->ms == sample->ms)
            table_put_note(table, "%s at 0x%" PRIx64 "-0x%" PRIx64, size_format(range->bytes).text, range->start,
                           range->end);
}

static void put_free_spaces(struct table *table, const struct rss_breakdown *breakdown,
                            const struct free_spaces *free_spaces, enum memory_part part)
{
    VECTOR_EACH (free_space, free_spaces) {
        uint64_t bytes = free_space_measure(breakdown, free_space->heap, breakdown->sample);

        if (part == (free_space->is_pool ? PART_POOL_FREE : PART_ALLOCATOR_FREE) &&
            bytes >= breakdown->sample->rss / NOTABLE_SHARE)
            table_put_note(table, "%s kept by %s", size_format(bytes).text, free_space->name);
    }
}

static void put_earlier_split(struct table *table, const struct earlier_split *split)
{
    if (split->is_known)
        table_put_note(table, "%s live, and %s free but kept by allocators, in the snapshot at %s",
                       size_format(split->live_bytes).text, size_format(split->free_bytes).text,
                       duration_format(split->ms).text);
}

/* The unexplained part always gets a row, since it shows how far the other parts can be trusted. */
static bool deserves_row(const struct rss_breakdown *breakdown, enum memory_part part)
{
    const struct memory_row *sample = breakdown->sample;
    uint64_t least = MIN(MINOR_BYTES, sample->rss / MINOR_SHARE);

    return sample->parts[part] > least || part == PART_UNEXPLAINED || breakdown->trends[part].kind == TREND_GROWING ||
           (part == PART_MMAP && sample->mmap_reserved >= sample->rss);
}

static bool has_history(const struct rss_breakdown *breakdown)
{
    return breakdown->process->row.origin != STARTED_BY_SNAPSHOT;
}

static void put_minor_parts(struct table *table, const struct rss_breakdown *breakdown)
{
    AUTO_FREE char *names = NULL;
    uint64_t bytes = 0;

    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        if (deserves_row(breakdown, part) || !breakdown->sample->parts[part])
            continue;
        bytes += breakdown->sample->parts[part];
        text_append(&names, ", ", "%s", memory_part_names[part]);
    }
    if (!names)
        return;
    table_put(table, "(small parts)");
    table_put(table, size_format(bytes).text);
    table_put(table, share_format(bytes, breakdown->sample->rss).text);
    if (has_history(breakdown)) {
        table_put(table, "");
        table_put(table, "");
    }
    table_put(table, names);
}

static void print_parts(const struct report *report, const struct rss_breakdown *breakdown,
                        const struct free_spaces *free_spaces, const struct earlier_split *split)
{
    const struct memory_row *sample = breakdown->sample;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    table_add_columns(&table, ALIGN_LEFT, "PART", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "BYTES", "SHARE", NULL);
    if (has_history(breakdown))
        table_add_columns(&table, ALIGN_RIGHT, "OVER TIME", "RATE", NULL);
    table_add_columns(&table, ALIGN_LEFT, "WHAT IT IS", NULL);
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        AUTO_FREE char *meaning = text_copy(rss_breakdown_describe_part(breakdown, part));

        if (!deserves_row(breakdown, part))
            continue;
        if (part == PART_MMAP)
            text_append(&meaning, ", ", "of %s reserved", size_format(sample->mmap_reserved).text);
        table_put(&table, memory_part_names[part]);
        table_put(&table, size_format(sample->parts[part]).text);
        table_put(&table, share_format(sample->parts[part], sample->rss).text);
        if (has_history(breakdown)) {
            table_put_sparkline(&table, &breakdown->series[part]);
            table_put_rate(&table, breakdown->trends[part].bytes_per_second);
        }
        table_put(&table, meaning);
        if (part == PART_UNEXPLAINED)
            put_unexplained_ranges(&table, breakdown);
        if (part == PART_EARLIER)
            put_earlier_split(&table, split);
        put_free_spaces(&table, breakdown, free_spaces, part);
    }
    put_minor_parts(&table, breakdown);
    table_print(&table);
}

/* Pins are shown only if they explain much of the free memory, since an allocator also keeps unpinned memory. */
static bool are_pins_notable(const struct rss_breakdown *breakdown)
{
    uint64_t kept = breakdown->most_free->parts[PART_ALLOCATOR_FREE];

    return breakdown->pins.count && kept >= breakdown->most_free->rss / NOTABLE_SHARE &&
           breakdown->pins.items->bytes >= kept / NOTABLE_SHARE;
}

static void print_pins(const struct report *report, const struct rss_breakdown *breakdown)
{
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    putchar('\n');
    prose_print(report, STYLE_PLAIN, "At %s, live blocks from these sites pinned the free memory beside them:",
                duration_format(breakdown->pins.items->ms).text);
    table_add_columns(&table, ALIGN_RIGHT, "PINNED", "BLOCKS", NULL);
    table_add_columns(&table, ALIGN_LEFT, "SITE", NULL);
    VECTOR_EACH (pin, &breakdown->pins) {
        if (pin - breakdown->pins.items == PINS_SHOWN || pin->bytes < breakdown->pins.items->bytes / MINOR_SHARE)
            break;
        table_put(&table, size_format(pin->bytes).text);
        table_put(&table, count_format(pin->blocks).text);
        table_put_owned(&table, label_site(report->analysis, pin->stack_id));
        stack_text_put_python(&table, report, pin->stack_id);
    }
    table_print(&table);
}

static void print_total(const struct report *report, const struct rss_breakdown *breakdown)
{
    const struct memory_row *sample = breakdown->sample;

    if (!has_history(breakdown))
        prose_print(report, STYLE_STRONG, "RSS %s in the snapshot (PSS %s)", size_format(sample->rss).text,
                    size_format(sample->pss).text);
    else
        prose_print(report, STYLE_STRONG, "RSS %s at its highest, %s after the start (PSS %s)",
                    size_format(sample->rss).text, duration_format(sample->ms).text, size_format(sample->pss).text);
}

/* No recorded site can explain memory that was there before the recording, but a snapshot can. */
static void suggest_holders(struct rss_report *rss)
{
    for (size_t index = 0; index < rss->shown; index++) {
        const struct rss_breakdown *breakdown = &rss->breakdowns.items[index];

        if (!earlier_is_most(breakdown->process, breakdown->sample))
            continue;
        if (rss->splits.items[index].is_known)
            prose_suggest(rss->report, "What keeps the earlier memory", "holders", "", NULL);
        else
            prose_print(rss->report, STYLE_PLAIN, "What keeps the earlier memory: memtrack snapshot %d",
                        breakdown->process->row.pid);
        return;
    }
}

static void print_text(struct rss_report *rss)
{
    struct report *report = rss->report;

    prose_print_heading(report, "Resident memory");
    if (!rss->sampled)
        prose_print(report, STYLE_PLAIN, "No sample was taken: the processes or the window were too short.");
    if (rss->sampled > 1)
        prose_print(report, STYLE_PLAIN,
                    "With each shared page counted once (PSS), the processes took at most %s, at %s (%zu running).",
                    size_format(rss->tree.pss).text, duration_format(rss->tree.ms).text, rss->tree.processes);
    for (size_t index = 0; index < rss->shown; index++) {
        const struct rss_breakdown *breakdown = &rss->breakdowns.items[index];
        const struct jemalloc_row *jemalloc = find_jemalloc(breakdown);
        AUTO_FREE char *process = label_process(breakdown->process);

        putchar('\n');
        print_total(report, breakdown);
        prose_print(report, STYLE_PLAIN, "In %s", process);
        print_parts(report, breakdown, &rss->free_spaces.items[index], &rss->splits.items[index]);
        if (jemalloc)
            print_jemalloc(report, jemalloc);
        if (breakdown->peak_rss > breakdown->sample->rss + breakdown->sample->rss / NOTABLE_SHARE)
            prose_print(report, STYLE_PLAIN, "While tearing down, it showed an RSS of %s; see --from %" PRId64 "ms.",
                        size_format(breakdown->peak_rss).text, breakdown->end_ms + 1);
        if (are_pins_notable(breakdown))
            print_pins(report, breakdown);
    }
    putchar('\n');
    prose_print_detailed_omission(report, rss->sampled - MIN(rss->shown, rss->sampled), "process image",
                                  ", with less memory", "--pid");
    advice_print(report, &rss->advice);
    if (recording_has_only_snapshots(report->recording)) {
        prose_suggest(report, "What keeps the live blocks", "holders", "", NULL);
        return;
    }
    suggest_holders(rss);
    prose_suggest(report, "Which sites grow", "growth", "", NULL);
}

static bool load(struct rss_report *rss, struct error *error)
{
    struct report *report = rss->report;
    const struct options *options = report->options;

    if (options->filter.heap)
        return error_set(error, "--heap: rss accounts for all of a process; 'memtrack summary' shows each pool");
    if (!options_require_grouping(options, BY_PROCESS, error) ||
        !options_find_sort(options, (const struct sort_key[]){{"bytes", 0}, {0}}, &(int){0}, error) ||
        !report_analyse(report, error))
        return false;
    VECTOR_EACH (process, &report->recording->processes) {
        if (!filter_has_process(&report->analysis->filter, process))
            continue;
        struct rss_breakdown *breakdown = VECTOR_ADD(&rss->breakdowns);
        if (!rss_breakdown_load(breakdown, report->analysis, process, error))
            return false;
        if (breakdown->sample)
            rss->sampled++;
    }
    return advice_gather(&rss->advice, report->analysis, error) && fail_on_check(report, error);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(rss_report_deinit) struct rss_report rss = {.report = report};

    if (!load(&rss, error))
        return false;
    rss.tree = rss_find_tree_peak(rss.breakdowns.items, rss.breakdowns.count, &report->analysis->filter);
    VECTOR_SORT(&rss.breakdowns, compare_breakdowns);
    rss.shown =
        MIN(options_row_limit(options, options->format == FORMAT_TEXT ? DEFAULT_PROCESSES : SIZE_MAX), rss.sampled);
    for (size_t index = 0; index < rss.shown; index++) {
        struct rss_breakdown *breakdown = &rss.breakdowns.items[index];

        if (!free_spaces_find(VECTOR_ADD(&rss.free_spaces), report->analysis, breakdown, error) ||
            !earlier_split_find(VECTOR_ADD(&rss.splits), report->recording, breakdown->process, breakdown->sample,
                                error))
            return false;
    }
    recording_disconnect(report->recording);
    (options->format == FORMAT_TEXT ? print_text : print_records)(&rss);
    return true;
}

const struct command rss_command = {
    .name = "rss",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_FAIL_ON,
    .reads_snapshots = true,
    .purpose = "what resident memory is made of, and which part grows",
    .description = "Splits each process's resident memory, at its highest, into parts that add up\n"
                   "to it, and shows how each changed as the program worked. Where the allocator\n"
                   "keeps much, it names the sites whose blocks pin it. A window finds the highest\n"
                   "point inside it, and --top counts processes.\n",
    .examples = "  memtrack rss run.db\n"
                "  memtrack rss run.db --pid 4242 --from 10m\n",
    .run = run,
};
