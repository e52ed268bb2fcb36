#include "client/commands/peak_rss.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/prose.h"
#include "client/output/table.h"

enum {
    TEXT_LINES = 5,
    JSON_LINES = 20,
    OTHER_PROCESSES = 3,
    MINOR_SHARE = 50, /* a line or a part below 1/50 of the whole is left off the first screen */
};

static size_t choose_length(const struct report *report)
{
    return options_row_limit(report->options, report->options->format == FORMAT_TEXT ? TEXT_LINES : JSON_LINES);
}

/* Counts the lines of the first `count` peaks that hold more than any later process can. Peaks are sorted by size. */
static size_t count_unbeatable(const struct process_peaks *peaks, size_t count)
{
    uint64_t most = peaks->items[count].rss - peaks->items[count].inherited;
    size_t lines = 0;

    for (const struct process_peak *peak = peaks->items; peak < peaks->items + count && peak->rss > most; peak++)
        for (size_t index = 0; index < peak->lines.list.count && peak->lines.list.items[index].bytes > most; index++)
            lines++;
    return lines;
}

bool peak_rss_load(struct process_peaks *peaks, struct report *report, struct error *error)
{
    const struct filter *filter = &report->analysis->filter;
    size_t with_lines = 0;

    if (report->options->format == FORMAT_CSV || (filter->heap && report->options->format == FORMAT_TEXT))
        return true;
    if (!process_peaks_find(peaks, report->analysis, error))
        return false;
    for (size_t index = 0; index < peaks->count; index++) {
        size_t shown = filter->module || filter->under ? with_lines : index;
        bool has_enough = report->options->format == FORMAT_TEXT
                              ? shown > OTHER_PROCESSES
                              : count_unbeatable(peaks, index) >= choose_length(report);

        if (has_enough)
            break;
        if (!process_peak_explain(&peaks->items[index], report->analysis, EFFORT_FULL, error))
            return false;
        if (peaks->items[index].lines.list.count)
            with_lines++;
    }
    return true;
}

static char *describe_line(struct analysis *analysis, const struct peak_line *line)
{
    char *text = label_user_line(analysis, line->stack_id);

    if (attribution_is_inferred(analysis->attribution, line->stack_id))
        text_append(&text, " ", "(inferred)");
    return text;
}

static void print_lines(const struct process_peak *peak, struct report *report)
{
    struct analysis *analysis = report->analysis;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    uint64_t bytes_left = peak->lines.bytes;
    size_t shown = 0;

    table_add_columns(&table, ALIGN_RIGHT, "RESIDENT", "SHARE", NULL);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", "MODULE", "LINE", NULL);
    VECTOR_EACH (line, &peak->lines.list) {
        bool is_minor = shown && !report->options->has_top && line->bytes < peak->lines.bytes / MINOR_SHARE;

        if (is_minor || shown == choose_length(report))
            break;
        table_put(&table, size_format(line->bytes).text);
        table_put(&table, share_format(MIN(line->bytes, peak->moment_rss), peak->moment_rss).text);
        table_put(&table, line->heap->name);
        table_put_owned(&table, label_short_module(label_owner_module(analysis, line->stack_id)));
        table_put_owned(&table, describe_line(analysis, line));
        bytes_left -= line->bytes;
        shown++;
    }
    if (shown)
        table_print(&table);
    prose_print_detailed_omission(report, peak->lines.list.count - shown, "line",
                                  unit_text(" with %s", size_format(bytes_left).text).text, NULL);
}

/* Lists the notable parts of resident memory that no line holds, the largest first. */
static void print_rest(const struct process_peak *peak, struct report *report)
{
    static const char *const meanings[MEMORY_PARTS] = {
        [PART_ALLOCATOR_FREE] = "that is free but kept by an allocator",
        [PART_POOL_FREE] = "that is free but kept by a pool",
        [PART_FILE] = "of code and mapped files",
        [PART_SHARED] = "of shared memory",
        [PART_STACKS] = "of threads' stacks",
        [PART_DATA] = "of global variables",
        [PART_EARLIER] = "from before the attach",
        [PART_COPY_ON_WRITE] = "copied from its parent",
        [PART_MEMTRACK] = "of memtrack's own",
        [PART_UNEXPLAINED] = "of no known origin",
    };
    const uint64_t *rest = peak->lines.rest;
    bool is_told[MEMORY_PARTS] = {false};
    AUTO_FREE char *text = NULL;

    for (size_t round = 0; round < MEMORY_PARTS; round++) {
        size_t largest = 0;

        for (size_t part = 1; part < MEMORY_PARTS; part++)
            if (!is_told[part] && rest[part] > rest[largest])
                largest = part;
        if (rest[largest] <= peak->rss / MINOR_SHARE ||
            (largest == PART_UNEXPLAINED && rest[largest] < PEAK_NOISE_BYTES))
            break;
        is_told[largest] = true;
        const char *meaning = largest == PART_EARLIER && peak->inherited ? "shared with its parent" : meanings[largest];
        text_append(&text, ", ", "%s %s", size_format(rest[largest]).text, meaning);
    }
    if (text)
        prose_print(report, STYLE_PLAIN, "Beside the lines: %s.", text);
}

static bool is_shown(const struct process_peak *peak, const struct filter *filter)
{
    return peak->lines.list.count || (!filter->module && !filter->under);
}

static void print_other(const struct process_peak *peak, struct report *report)
{
    AUTO_FREE char *text = text_format("Next, %s peaked at %s", peak->process->title, size_format(peak->rss).text);

    if (peak->inherited > peak->rss / MINOR_SHARE)
        text_append(&text, " ", "(%s shared with its parent)", size_format(peak->inherited).text);
    if (peak->lines.list.count) {
        AUTO_FREE char *place = describe_line(report->analysis, peak->lines.list.items);

        text_append(&text, "", ", with %s from %s", size_format(peak->lines.list.items[0].bytes).text, place);
    }
    prose_print(report, STYLE_PLAIN, "%s.", text);
}

/* Prints a sentence on each of the next largest processes. Far smaller ones, such as launchers, are only counted. */
static void print_others(const struct process_peaks *peaks, const struct process_peak *first, struct report *report)
{
    const struct filter *filter = &report->analysis->filter;
    size_t shown = 0;

    for (const struct process_peak *peak = first + 1; peak < peaks->items + peaks->count; peak++) {
        if (shown == OTHER_PROCESSES || !peak->is_explained || peak->rss < first->rss / MINOR_SHARE)
            break;
        bool has_substance = peak->lines.list.count || peak->rss - peak->inherited > 2 * (uint64_t)PEAK_NOISE_BYTES;
        if (has_substance && is_shown(peak, filter)) {
            print_other(peak, report);
            shown++;
        }
    }
    size_t left = peaks->count - 1 - shown;
    if (left)
        prose_print(report, STYLE_FAINT, "Not shown: %s other process%s; --pid chooses one.", count_format(left).text,
                    left == 1 ? "" : "es");
}

const struct process *peak_rss_print(const struct process_peaks *peaks, struct report *report)
{
    const struct filter *filter = &report->analysis->filter;
    const struct process_peak *peak = peaks->items;

    while (peak && peak < peaks->items + peaks->count && !is_shown(peak, filter))
        peak++;
    if (!peak || peak == peaks->items + peaks->count)
        return NULL;
    AUTO_FREE char *process = label_process(peak->process);
    putchar('\n');
    prose_print(report, STYLE_STRONG, "Resident memory peaked at %s%s, %s after the start",
                peak->is_estimate ? "about " : "", size_format(peak->rss).text, duration_format(peak->highest_ms).text);
    prose_print(report, STYLE_PLAIN, "In %s", process);
    if (peak->rss - peak->moment_rss > 2 * process_peak_find_slack(peak->rss))
        prose_print(
            report, STYLE_PLAIN,
            "Allocators were then keeping freed memory. The most was in use %s after the start, with %s resident:",
            duration_format(peak->ms).text, size_format(peak->moment_rss).text);
    print_lines(peak, report);
    if (peak->is_approximate)
        prose_print(report, STYLE_FAINT,
                    "The events of that moment were dropped, so these lines are of a similar one.");
    if (!filter->module && !filter->under)
        print_rest(peak, report);
    print_others(peaks, peak, report);
    return peak->process;
}

struct placed_line {
    const struct process_peak *peak;
    const struct peak_line *line;
};

static int compare_placed_lines(const void *left, const void *right)
{
    const struct placed_line *one = left;
    const struct placed_line *other = right;
    int order = DESCENDING(one->line->bytes, other->line->bytes);

    return order ?: ASCENDING(one->peak, other->peak) ?: ASCENDING(one->line, other->line);
}

static void write_line(struct records *records, const struct process_peak *peak, const struct peak_line *line)
{
    struct analysis *analysis = records->report->analysis;
    const struct process_row *process = &peak->process->row;
    struct frame frame =
        analysis_frame(analysis, attribution_find_user_line(analysis->attribution, line->stack_id).position);
    struct json *json = &records->extras;

    json->needs_newline = true;
    JSON_OBJECT (json, NULL) {
        json_put_signed(json, "pid", process->pid);
        json_put_count(json, "process_id", process->id);
        json_put_text(json, "host", process->host);
        json_put_known(json, "rank", process->rank);
        json_put_signed(json, "ms", peak->ms);
        json_put_count(json, "rss", peak->rss);
        json_put_count(json, "bytes", line->bytes);
        json_put_text(json, "heap", line->heap->name);
        json_put_text(json, "module", analysis_owner_frame(analysis, line->stack_id).module);
        json_put_text(json, "function", frame.function);
        json_put_text(json, "file", frame.file);
        json_put_optional(json, "line", frame.line, frame.line);
        json_put_flag(json, "inferred", attribution_is_inferred(analysis->attribution, line->stack_id));
        json_put_count(json, "stack_id", line->stack_id);
        records_write_stack(records, json, line->stack_id);
    }
}

void peak_rss_write_json(const struct process_peaks *peaks, struct records *records)
{
    AUTO_FREE_VECTOR VECTOR(struct placed_line) lines = {0};

    if (!records_are_json(records))
        return;
    VECTOR_EACH (peak, peaks)
        VECTOR_EACH (line, &peak->lines.list)
            *VECTOR_ADD(&lines) = (struct placed_line){peak, line};
    VECTOR_SORT(&lines, compare_placed_lines);
    JSON_ARRAY (&records->extras, "process_peak")
        for (size_t index = 0; index < lines.count && index < choose_length(records->report); index++)
            write_line(records, lines.items[index].peak, lines.items[index].line);
}
