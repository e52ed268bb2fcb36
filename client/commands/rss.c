#include <inttypes.h>
#include <sys/param.h>

#include "analysis/keepers.h"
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
    VECTOR(struct footprint) footprints; /* those with a sample come first, the largest first */
    VECTOR(struct keepers) keepers;      /* of those that are shown */
    size_t shown;
    size_t sampled;
    struct tree_peak tree;
    struct advice_list advice;
};

static void account_deinit(struct account *account)
{
    VECTOR_EACH (footprint, &account->footprints)
        footprint_deinit(footprint);
    VECTOR_FREE(&account->footprints);
    VECTOR_EACH (keepers, &account->keepers)
        keepers_deinit(keepers);
    VECTOR_FREE(&account->keepers);
    advice_list_deinit(&account->advice);
    report_deinit(&account->report);
}

static int compare_footprints(const void *left, const void *right)
{
    const struct footprint *one = left;
    const struct footprint *other = right;
    uint64_t sizes[] = {one->sample ? one->sample->rss : 0, other->sample ? other->sample->rss : 0};

    return sizes[0] != sizes[1] ? (sizes[0] < sizes[1] ? 1 : -1) : (int)(one->process->row.id - other->process->row.id);
}

static char *list_ranges(const struct footprint *footprint, bool as_json)
{
    char *list = text_copy("");

    VECTOR_EACH (range, &footprint->history.ranges)
        if (range->ms == footprint->sample->ms)
            text_append(&list, as_json ? ", " : " ",
                        as_json ? "{\"start\": %" PRIu64 ", \"end\": %" PRIu64 ", \"bytes\": %" PRIu64 "}"
                                : "0x%" PRIx64 "-0x%" PRIx64 ":%" PRIu64,
                        range->start, range->end, range->bytes);
    return list;
}

static char *list_pins(struct records *records, const struct footprint *footprint)
{
    char *list = text_copy("");

    for (size_t index = 0; index < MIN(footprint->pins.count, PINS_LISTED); index++) {
        const struct pin_row *pin = &footprint->pins.items[index];
        AUTO_FREE char *site = records_encode_site(records, pin->stack_id);

        text_append(&list, ", ", "{\"blocks\": %" PRIu64 ", \"pinned_bytes\": %" PRIu64 ", %s}", pin->blocks,
                    pin->bytes, site);
    }
    return list;
}

/* The one nearest to the sample, or NULL. */
static const struct jemalloc_row *find_jemalloc(const struct footprint *footprint)
{
    const struct jemalloc_row *nearest = NULL;

    VECTOR_EACH (row, &footprint->history.jemalloc)
        if (!nearest || imaxabs(row->ms - footprint->sample->ms) < imaxabs(nearest->ms - footprint->sample->ms))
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

static void put_part(struct records *records, const struct footprint *footprint, enum memory_part part)
{
    const struct memory_row *sample = footprint->sample;
    AUTO_FREE char *series = series_encode(&footprint->series[part]);

    identity_put_process(records, footprint->process);
    records_put_text(records, memory_part_names[part]);
    records_put_count(records, sample->parts[part]);
    records_put_text(records, trend_names[footprint->courses[part].trend]);
    records_put_count(records, footprint->courses[part].bytes_per_second);
    records_put_signed(records, sample->ms);
    records_put_count(records, sample->rss);
    records_put_count(records, sample->pss);
    records_put_count(records, footprint->peak_rss);
    records_put_optional(records, part == PART_MMAP, sample->mmap_reserved);
    put_list(records, part == PART_UNEXPLAINED ? list_ranges(footprint, records_are_json(records)) : NULL);
    if (!records_are_json(records))
        return;
    put_list(records, part == PART_ALLOCATOR_FREE ? list_pins(records, footprint) : NULL);
    records_put_encoded(records, series);
    put_jemalloc(records, part == PART_ALLOCATOR_FREE ? find_jemalloc(footprint) : NULL);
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
            put_part(&records, &account->footprints.items[index], part);
    records_add_extra(&records, "tree", tree);
    advice_add_extra(&records, &account->advice);
    records_finish(&records, (account->sampled - account->shown) * MEMORY_PARTS);
}

static void put_details(struct table *table, const struct footprint *footprint, enum memory_part part)
{
    const struct memory_row *sample = footprint->sample;
    bool is_notable =
        sample->parts[part] >= sample->rss / NOTABLE_SHARE || footprint->courses[part].trend == TREND_GROWING;

    VECTOR_EACH (range, &footprint->history.ranges) {
        AUTO_FREE char *line =
            text_format("%s at 0x%" PRIx64 "-0x%" PRIx64, size_format(range->bytes).text, range->start, range->end);

        if (part == PART_UNEXPLAINED && is_notable && range->ms == sample->ms)
            table_put_note(table, line);
    }
}

static void put_keepers(struct table *table, const struct footprint *footprint, const struct keepers *keepers,
                        enum memory_part part)
{
    VECTOR_EACH (keeper, keepers) {
        uint64_t bytes = keepers_measure(footprint, keeper->heap, footprint->sample);
        AUTO_FREE char *line = text_format("%s kept by %s", size_format(bytes).text, keeper->name);

        if (part == (keeper->is_pool ? PART_POOL_FREE : PART_ALLOCATOR_FREE) &&
            bytes >= footprint->sample->rss / NOTABLE_SHARE)
            table_put_note(table, line);
    }
}

/* How little is unexplained is worth a row too. */
static bool deserves_row(const struct footprint *footprint, enum memory_part part)
{
    const struct memory_row *sample = footprint->sample;
    uint64_t least = MIN(MINOR_BYTES, sample->rss / MINOR_SHARE);

    return sample->parts[part] > least || part == PART_UNEXPLAINED || footprint->courses[part].trend == TREND_GROWING ||
           (part == PART_MMAP && sample->mmap_reserved >= sample->rss);
}

static void put_minor_parts(struct table *table, const struct footprint *footprint)
{
    AUTO_FREE char *names = NULL;
    uint64_t bytes = 0;

    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        if (deserves_row(footprint, part) || !footprint->sample->parts[part])
            continue;
        bytes += footprint->sample->parts[part];
        text_append(&names, ", ", "%s", memory_part_names[part]);
    }
    if (!names)
        return;
    table_put(table, "(small parts)");
    table_put(table, size_format(bytes).text);
    table_put(table, share_format(bytes, footprint->sample->rss).text);
    table_put(table, "");
    table_put(table, "");
    table_put(table, names);
}

static void print_parts(const struct report *report, const struct footprint *footprint, const struct keepers *keepers)
{
    static const char *const titles[] = {"BYTES", "SHARE", "OVER TIME", "RATE"};
    const struct memory_row *sample = footprint->sample;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    table_add_column(&table, "PART", ALIGN_LEFT);
    for (size_t index = 0; index < ARRAY_LENGTH(titles); index++)
        table_add_column(&table, titles[index], ALIGN_RIGHT);
    table_add_column(&table, "WHAT IT IS", ALIGN_LEFT);
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        AUTO_FREE char *sparkline = sparkline_draw(&footprint->series[part]);
        AUTO_FREE char *rate = rate_describe(footprint->courses[part].bytes_per_second);
        AUTO_FREE char *meaning = text_copy(footprint_describe_part(footprint, part));

        if (!deserves_row(footprint, part))
            continue;
        if (part == PART_MMAP)
            text_append(&meaning, ", ", "of %s reserved", size_format(sample->mmap_reserved).text);
        table_put(&table, memory_part_names[part]);
        table_put(&table, size_format(sample->parts[part]).text);
        table_put(&table, share_format(sample->parts[part], sample->rss).text);
        table_put(&table, sparkline);
        table_put(&table, rate);
        table_put(&table, meaning);
        put_details(&table, footprint, part);
        put_keepers(&table, footprint, keepers, part);
    }
    put_minor_parts(&table, footprint);
    table_print(&table);
}

/* An allocator may also keep memory that nothing pins. */
static bool are_pins_notable(const struct footprint *footprint)
{
    uint64_t kept = footprint->idlest->parts[PART_ALLOCATOR_FREE];

    return footprint->pins.count && kept >= footprint->idlest->rss / NOTABLE_SHARE &&
           footprint->pins.items->bytes >= kept / NOTABLE_SHARE;
}

static void print_pins(const struct report *report, const struct footprint *footprint)
{
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    putchar('\n');
    page_print(report, STYLE_PLAIN, "At %s, live blocks from these sites pinned the free memory beside them:",
               duration_format(footprint->pins.items->ms).text);
    table_add_column(&table, "PINNED", ALIGN_RIGHT);
    table_add_column(&table, "BLOCKS", ALIGN_RIGHT);
    table_add_column(&table, "SITE", ALIGN_LEFT);
    for (size_t index = 0; index < MIN(footprint->pins.count, PINS_SHOWN) &&
                           footprint->pins.items[index].bytes >= footprint->pins.items->bytes / MINOR_SHARE;
         index++) {
        const struct pin_row *pin = &footprint->pins.items[index];
        AUTO_FREE char *site =
            place_describe(report->analysis, owners_find(report->analysis->owners, pin->stack_id).position, true);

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
    for (const struct footprint *footprint = account->footprints.items;
         footprint < account->footprints.items + account->shown; footprint++) {
        AUTO_FREE char *process = page_describe_process(footprint->process);

        putchar('\n');
        page_print(report, STYLE_STRONG, "RSS %s at its highest, %s after the start (PSS %s)",
                   size_format(footprint->sample->rss).text, duration_format(footprint->sample->ms).text,
                   size_format(footprint->sample->pss).text);
        page_print(report, STYLE_PLAIN, "In %s", process);
        print_parts(report, footprint, &account->keepers.items[footprint - account->footprints.items]);
        if (footprint->history.jemalloc.count)
            print_jemalloc(report, find_jemalloc(footprint));
        if (footprint->peak_rss > footprint->sample->rss + footprint->sample->rss / NOTABLE_SHARE)
            page_print(report, STYLE_PLAIN, "While tearing down, it showed an RSS of %s; see --from %" PRId64 "ms.",
                       size_format(footprint->peak_rss).text, footprint->end_ms + 1);
        if (are_pins_notable(footprint))
            print_pins(report, footprint);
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
        struct footprint *footprint =
            filter_has_process(&report->analysis->filter, process) ? VECTOR_ADD(&account->footprints) : NULL;

        if (footprint && !footprint_load(footprint, report->analysis, process, error))
            return false;
        account->sampled += footprint && footprint->sample;
    }
    return advice_gather(&account->advice, report->analysis, error) && gates_check(report, error);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(account_deinit) struct account account = {.report.options = options};

    if (!load(&account, error))
        return STATUS_FAILED;
    account.tree =
        footprint_find_tree_peak(account.footprints.items, account.footprints.count, &account.report.analysis->filter);
    if (account.footprints.count)
        qsort(account.footprints.items, account.footprints.count, sizeof(struct footprint), compare_footprints);
    size_t top = options->has_top ? options->top : options->format == FORMAT_TEXT ? DEFAULT_PROCESSES : 0;
    account.shown = top ? MIN(top, account.sampled) : account.sampled;
    for (size_t index = 0; index < account.shown; index++)
        if (!keepers_find(VECTOR_ADD(&account.keepers), account.report.analysis, &account.footprints.items[index],
                          error))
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
