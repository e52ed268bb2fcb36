#include <inttypes.h>
#include <sys/param.h>

#include "analysis/rss/free_space.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/gates.h"
#include "client/output/figures.h"
#include "client/output/identity.h"
#include "client/output/page.h"
#include "client/output/places.h"
#include "client/output/stack_text.h"

enum {
    DEFAULT_PROCESSES = 3,
    PINS_SHOWN = 5,
    PINS_LISTED = 20,
    NOTABLE_SHARE = 20,
    MINOR_SHARE = 100,
    MINOR_BYTES = 1 << 20
};

struct account {
    struct report report;
    VECTOR(struct rss_breakdown) breakdowns; /* those with a sample come first, the largest first */
    VECTOR(struct free_spaces) free_spaces;  /* of those that are shown */
    size_t shown;
    size_t sampled;
    struct tree_peak tree;
    struct advice_list advice;
};

static void account_deinit(struct account *account)
{
    VECTOR_EACH (breakdown, &account->breakdowns)
        rss_breakdown_deinit(breakdown);
    VECTOR_FREE(&account->breakdowns);
    VECTOR_EACH (free_spaces, &account->free_spaces)
        free_spaces_deinit(free_spaces);
    VECTOR_FREE(&account->free_spaces);
    advice_list_deinit(&account->advice);
    report_deinit(&account->report);
}

static int compare_breakdowns(const void *left, const void *right)
{
    const struct rss_breakdown *one = left;
    const struct rss_breakdown *other = right;
    uint64_t sizes[] = {one->sample ? one->sample->rss : 0, other->sample ? other->sample->rss : 0};

    return sizes[0] != sizes[1] ? (sizes[0] < sizes[1] ? 1 : -1) : (int)(one->process->row.id - other->process->row.id);
}

static char *list_ranges(const struct rss_breakdown *breakdown, bool as_json)
{
    char *list = text_copy("");

    VECTOR_EACH (range, &breakdown->history.ranges)
        if (range->ms == breakdown->sample->ms)
            text_append(&list, as_json ? ", " : " ",
                        as_json ? "{\"start\": %" PRIu64 ", \"end\": %" PRIu64 ", \"bytes\": %" PRIu64 "}"
                                : "0x%" PRIx64 "-0x%" PRIx64 ":%" PRIu64,
                        range->start, range->end, range->bytes);
    return list;
}

static char *list_pins(struct records *records, const struct rss_breakdown *breakdown)
{
    char *list = text_copy("");

    for (size_t index = 0; index < MIN(breakdown->pins.count, PINS_LISTED); index++) {
        const struct pin_row *pin = &breakdown->pins.items[index];
        AUTO_FREE char *site = records_encode_site(records, pin->stack_id);

        text_append(&list, ", ", "{\"blocks\": %" PRIu64 ", \"pinned_bytes\": %" PRIu64 ", %s}", pin->blocks,
                    pin->bytes, site);
    }
    return list;
}

/* The one nearest to the sample, or NULL. */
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
    AUTO_FREE char *object = row ? text_format("{\"ms\": %" PRId64, row->ms) : text_copy("null");

    for (size_t figure = 0; row && figure < JEMALLOC_FIGURES; figure++)
        text_append(&object, ", ", "\"%s\": %" PRIu64 "%s", names[figure], row->bytes[figure],
                    figure + 1 == JEMALLOC_FIGURES ? "}" : "");
    records_put_encoded(records, object);
}

static void print_jemalloc(const struct report *report, const struct jemalloc_row *row)
{
    const uint64_t *bytes = row->bytes;
    uint64_t needed = bytes[JEMALLOC_ACTIVE] + bytes[JEMALLOC_METADATA];

    page_print(report, STYLE_PLAIN,
               "At %s jemalloc counted %s allocated, %s of gaps in pages in use, up to %s of free pages not yet "
               "returned, and %s of metadata.",
               duration_format(row->ms).text, size_format(bytes[JEMALLOC_ALLOCATED]).text,
               size_format(bytes[JEMALLOC_ACTIVE] - MIN(bytes[JEMALLOC_ALLOCATED], bytes[JEMALLOC_ACTIVE])).text,
               size_format(bytes[JEMALLOC_RESIDENT] - MIN(needed, bytes[JEMALLOC_RESIDENT])).text,
               size_format(bytes[JEMALLOC_METADATA]).text);
}

/* Takes the items, which may be NULL. */
static void put_list(struct records *records, char *items)
{
    AUTO_FREE char *list = items;
    AUTO_FREE char *encoded = text_format("[%s]", list ? list : "");

    if (!list)
        records_put_null(records);
    else
        records_put_encoded(records, records_are_json(records) ? encoded : list);
}

static void put_part(struct records *records, const struct rss_breakdown *breakdown, enum memory_part part)
{
    const struct memory_row *sample = breakdown->sample;
    AUTO_FREE char *series = series_encode(&breakdown->series[part]);

    identity_put_process(records, breakdown->process);
    records_put_text(records, memory_part_names[part]);
    records_put_count(records, sample->parts[part]);
    records_put_text(records, trend_names[breakdown->trends[part].kind]);
    records_put_count(records, breakdown->trends[part].bytes_per_second);
    records_put_signed(records, sample->ms);
    records_put_count(records, sample->rss);
    records_put_count(records, sample->pss);
    records_put_count(records, breakdown->peak_rss);
    records_put_optional(records, part == PART_MMAP, sample->mmap_reserved);
    put_list(records, part == PART_UNEXPLAINED ? list_ranges(breakdown, records_are_json(records)) : NULL);
    if (!records_are_json(records))
        return;
    put_list(records, part == PART_ALLOCATOR_FREE ? list_pins(records, breakdown) : NULL);
    records_put_encoded(records, series);
    put_jemalloc(records, part == PART_ALLOCATOR_FREE ? find_jemalloc(breakdown) : NULL);
}

static void print_records(struct account *account)
{
    CLEANUP(records_deinit) struct records records = {.report = &account->report};
    AUTO_FREE char *tree = text_format("{\"pss_bytes\": %" PRIu64 ", \"ms\": %" PRId64 ", \"processes\": %zu}",
                                       account->tree.pss, account->tree.ms, account->tree.processes);

    records_add_columns(&records, PROCESS_KEYS, "part", "bytes", "trend", "bytes_per_second", "ms", "rss_bytes",
                        "pss_bytes", "peak_rss_bytes", "reserved_bytes", "ranges",
                        records_are_json(&records) ? "pins" : NULL, "series", "jemalloc", NULL);
    for (size_t index = 0; index < account->shown; index++)
        for (enum memory_part part = 0; part < MEMORY_PARTS; part++)
            put_part(&records, &account->breakdowns.items[index], part);
    records_add_extra(&records, "tree", tree);
    advice_add_extra(&records, &account->advice);
    records_finish(&records, (account->sampled - account->shown) * MEMORY_PARTS);
}

static void put_details(struct table *table, const struct rss_breakdown *breakdown, enum memory_part part)
{
    const struct memory_row *sample = breakdown->sample;
    bool is_notable =
        sample->parts[part] >= sample->rss / NOTABLE_SHARE || breakdown->trends[part].kind == TREND_GROWING;

    VECTOR_EACH (range, &breakdown->history.ranges) {
        AUTO_FREE char *line =
            text_format("%s at 0x%" PRIx64 "-0x%" PRIx64, size_format(range->bytes).text, range->start, range->end);

        if (part == PART_UNEXPLAINED && is_notable && range->ms == sample->ms)
            table_put_note(table, line);
    }
}

static void put_free_spaces(struct table *table, const struct rss_breakdown *breakdown,
                            const struct free_spaces *free_spaces, enum memory_part part)
{
    VECTOR_EACH (free_space, free_spaces) {
        uint64_t bytes = free_space_measure(breakdown, free_space->heap, breakdown->sample);
        AUTO_FREE char *line = text_format("%s kept by %s", size_format(bytes).text, free_space->name);

        if (part == (free_space->is_pool ? PART_POOL_FREE : PART_ALLOCATOR_FREE) &&
            bytes >= breakdown->sample->rss / NOTABLE_SHARE)
            table_put_note(table, line);
    }
}

/* How little is unexplained is worth a row too. */
static bool deserves_row(const struct rss_breakdown *breakdown, enum memory_part part)
{
    const struct memory_row *sample = breakdown->sample;
    uint64_t least = MIN(MINOR_BYTES, sample->rss / MINOR_SHARE);

    return sample->parts[part] > least || part == PART_UNEXPLAINED || breakdown->trends[part].kind == TREND_GROWING ||
           (part == PART_MMAP && sample->mmap_reserved >= sample->rss);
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
    table_put(table, "");
    table_put(table, "");
    table_put(table, names);
}

static void print_parts(const struct report *report, const struct rss_breakdown *breakdown,
                        const struct free_spaces *free_spaces)
{
    static const char *const titles[] = {"BYTES", "SHARE", "OVER TIME", "RATE"};
    const struct memory_row *sample = breakdown->sample;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    table_add_column(&table, "PART", ALIGN_LEFT);
    for (size_t index = 0; index < ARRAY_LENGTH(titles); index++)
        table_add_column(&table, titles[index], ALIGN_RIGHT);
    table_add_column(&table, "WHAT IT IS", ALIGN_LEFT);
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        AUTO_FREE char *sparkline = sparkline_draw(&breakdown->series[part]);
        AUTO_FREE char *rate = rate_describe(breakdown->trends[part].bytes_per_second);
        AUTO_FREE char *meaning = text_copy(rss_breakdown_describe_part(breakdown, part));

        if (!deserves_row(breakdown, part))
            continue;
        if (part == PART_MMAP)
            text_append(&meaning, ", ", "of %s reserved", size_format(sample->mmap_reserved).text);
        table_put(&table, memory_part_names[part]);
        table_put(&table, size_format(sample->parts[part]).text);
        table_put(&table, share_format(sample->parts[part], sample->rss).text);
        table_put(&table, sparkline);
        table_put(&table, rate);
        table_put(&table, meaning);
        put_details(&table, breakdown, part);
        put_free_spaces(&table, breakdown, free_spaces, part);
    }
    put_minor_parts(&table, breakdown);
    table_print(&table);
}

/* An allocator may also keep memory that nothing pins. */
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
    page_print(report, STYLE_PLAIN, "At %s, live blocks from these sites pinned the free memory beside them:",
               duration_format(breakdown->pins.items->ms).text);
    table_add_column(&table, "PINNED", ALIGN_RIGHT);
    table_add_column(&table, "BLOCKS", ALIGN_RIGHT);
    table_add_column(&table, "SITE", ALIGN_LEFT);
    for (size_t index = 0; index < MIN(breakdown->pins.count, PINS_SHOWN) &&
                           breakdown->pins.items[index].bytes >= breakdown->pins.items->bytes / MINOR_SHARE;
         index++) {
        const struct pin_row *pin = &breakdown->pins.items[index];
        AUTO_FREE char *site = place_describe(
            report->analysis, attribution_find_owner(report->analysis->attribution, pin->stack_id).position, true);

        table_put(&table, size_format(pin->bytes).text);
        table_put(&table, count_format(pin->blocks).text);
        table_put(&table, site);
        stack_text_put_python(&table, report, pin->stack_id);
    }
    table_print(&table);
}

static void print_text(struct account *account)
{
    struct report *report = &account->report;

    page_print_heading(report, "Resident memory");
    if (!account->sampled)
        page_print(report, STYLE_PLAIN, "No sample was taken: the processes or the window were too short.");
    if (account->sampled > 1)
        page_print(report, STYLE_PLAIN,
                   "With each shared page counted once (PSS), the processes took at most %s, at %s (%zu running).",
                   size_format(account->tree.pss).text, duration_format(account->tree.ms).text,
                   account->tree.processes);
    for (const struct rss_breakdown *breakdown = account->breakdowns.items;
         breakdown < account->breakdowns.items + account->shown; breakdown++) {
        AUTO_FREE char *process = page_describe_process(breakdown->process);

        putchar('\n');
        page_print(report, STYLE_STRONG, "RSS %s at its highest, %s after the start (PSS %s)",
                   size_format(breakdown->sample->rss).text, duration_format(breakdown->sample->ms).text,
                   size_format(breakdown->sample->pss).text);
        page_print(report, STYLE_PLAIN, "In %s", process);
        print_parts(report, breakdown, &account->free_spaces.items[breakdown - account->breakdowns.items]);
        if (breakdown->history.jemalloc.count)
            print_jemalloc(report, find_jemalloc(breakdown));
        if (breakdown->peak_rss > breakdown->sample->rss + breakdown->sample->rss / NOTABLE_SHARE)
            page_print(report, STYLE_PLAIN, "While tearing down, it showed an RSS of %s; see --from %" PRId64 "ms.",
                       size_format(breakdown->peak_rss).text, breakdown->end_ms + 1);
        if (are_pins_notable(breakdown))
            print_pins(report, breakdown);
    }
    putchar('\n');
    page_print_detailed_omission(report, account->sampled - MIN(account->shown, account->sampled), "process image",
                                 ", with less memory", "--pid");
    advice_print(report, &account->advice);
    page_suggest(report, "Which sites grow", "growth", "", NULL);
}

static bool load(struct account *account, struct error *error)
{
    struct report *report = &account->report;
    const struct options *options = report->options;

    if (options->filter.heap)
        return error_set(error, "--heap: rss accounts for all of a process; 'memtrack summary' shows each pool");
    if (!options_require_grouping(options, BY_PROCESS, error) ||
        !options_find_sort(options, (const struct sort_key[]){{"bytes", 0}, {0}}, &(int){0}, error) ||
        !report_analyse(report, error))
        return false;
    VECTOR_EACH (process, &report->recording->processes) {
        struct rss_breakdown *breakdown =
            filter_has_process(&report->analysis->filter, process) ? VECTOR_ADD(&account->breakdowns) : NULL;

        if (breakdown && !rss_breakdown_load(breakdown, report->analysis, process, error))
            return false;
        account->sampled += breakdown && breakdown->sample;
    }
    return advice_gather(&account->advice, report->analysis, error) && gates_check(report, error);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(account_deinit) struct account account = {.report.options = options};

    if (!load(&account, error))
        return STATUS_FAILED;
    account.tree =
        rss_find_tree_peak(account.breakdowns.items, account.breakdowns.count, &account.report.analysis->filter);
    if (account.breakdowns.count)
        qsort(account.breakdowns.items, account.breakdowns.count, sizeof(struct rss_breakdown), compare_breakdowns);
    size_t top = options->has_top ? options->top : options->format == FORMAT_TEXT ? DEFAULT_PROCESSES : 0;
    account.shown = top ? MIN(top, account.sampled) : account.sampled;
    for (size_t index = 0; index < account.shown; index++)
        if (!free_spaces_find(VECTOR_ADD(&account.free_spaces), account.report.analysis,
                              &account.breakdowns.items[index], error))
            return STATUS_FAILED;
    recording_disconnect(account.report.recording);
    (options->format == FORMAT_TEXT ? print_text : print_records)(&account);
    return gates_conclude(&account.report);
}

const struct command rss_command = {
    .name = "rss",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_GATES,
    .purpose = "what resident memory is made of, and which part grows",
    .description = "Splits each process's resident memory, at its highest, into parts that add up\n"
                   "to it, and shows how each changed as the program worked. Where the allocator\n"
                   "keeps much, it names the sites whose blocks pin it. A window finds the highest\n"
                   "point inside it, and --top counts processes.\n",
    .examples = "  memtrack rss run.db\n"
                "  memtrack rss run.db --pid 4242 --from 10m\n",
    .run = run,
};
