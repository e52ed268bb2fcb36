#include "analysis/holders/snapshot_set.h"
#include "analysis/reports/blind_spots.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/commands/odd_ranks.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"

enum { SORT_BY_START = FIGURE_COUNT, BUSIEST_MODULES = 3, LINES_PER_IMAGE = 2 };

static const struct sort_key sort_keys[] = {
    {"started_ms", SORT_BY_START},
    {"allocs", FIGURE_ALLOCS},
    {"bytes", FIGURE_BYTES},
    {"peak_bytes", FIGURE_PEAK_BYTES},
    {"live_blocks", FIGURE_LIVE_BLOCKS},
    {"live_bytes", FIGURE_LIVE_BYTES},
    {0},
};

/* A process image: its heaps are adjacent totals, and the first is malloc or the one that --heap names. */
struct image {
    const struct heap_total *heaps;
    size_t heap_count;
};

struct summary {
    struct report *report;
    struct groups groups;
    struct groups busiest;
    VECTOR(struct image) images;
    size_t omitted;
    VECTOR(struct snapshot_row) snapshots; /* the latest of each image that has any */
};

static void summary_deinit(struct summary *summary)
{
    VECTOR_FREE(&summary->images);
    VECTOR_FREE(&summary->snapshots);
    groups_deinit(&summary->busiest);
    groups_deinit(&summary->groups);
}

static int compare_images(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct heap_total *left = ((const struct image *)left_pointer)->heaps;
    const struct heap_total *right = ((const struct image *)right_pointer)->heaps;
    int key = *(int *)context;

    return (key == SORT_BY_START ? 0 : DESCENDING(left->figures[key], right->figures[key])) ?: ASCENDING(left, right);
}

static void list_images(struct summary *summary, int sort_key)
{
    VECTOR_EACH (total, &summary->groups.totals) {
        if (total == summary->groups.totals.items || total->process != total[-1].process)
            VECTOR_ADD(&summary->images)->heaps = total;
        summary->images.items[summary->images.count - 1].heap_count++;
    }
    if (summary->images.count)
        qsort_r(summary->images.items, summary->images.count, sizeof(struct image), compare_images, &sort_key);
    summary->omitted =
        summary->images.count - report_list_length(summary->report, summary->images.count, LINES_PER_IMAGE);
    summary->images.count -= summary->omitted;
}

static uint64_t count_frees(const struct heap_total *heap)
{
    return heap->figures[FIGURE_ALLOCS] - heap->figures[FIGURE_LIVE_BLOCKS];
}

/* Returns the heap's row in the recording, for the figures to which no filter applies. */
static const struct heap_row *whole_heap(const struct heap_total *total)
{
    const struct heap_row *heap = total->process->heaps.items;

    while (heap->name != total->heap)
        heap++;
    return heap;
}

static void write_heap(struct json *json, const struct heap_total *heap)
{
    const struct heap_row *whole = whole_heap(heap);

    json_put_text(json, "heap", heap->heap);
    json_put_count(json, "allocs", heap->figures[FIGURE_ALLOCS]);
    json_put_count(json, "frees", count_frees(heap));
    json_put_count(json, "bytes", heap->figures[FIGURE_BYTES]);
    json_put_count(json, "peak_bytes", heap->figures[FIGURE_PEAK_BYTES]);
    json_put_count(json, "live_blocks", heap->figures[FIGURE_LIVE_BLOCKS]);
    json_put_count(json, "live_bytes", heap->figures[FIGURE_LIVE_BYTES]);
    json_put_count(json, "pooled_bytes", heap->pooled[FIGURE_LIVE_BYTES]);
    json_put_text(json, "kind", heap_kind_names[whole->kind]);
    json_put_known(json, "reserved_bytes", whole->reserved_bytes);
    json_put_known(json, "peak_reserved_bytes", whole->peak_reserved_bytes);
    json_put_flag(json, "estimated", heap->sample_bytes);
    json_put_optional(json, "sample_bytes", heap->sample_bytes, heap->sample_bytes);
}

static void put_record(struct records *records, const struct heap_total *heap)
{
    const struct process_row *process = &heap->process->row;

    process_put_values(records, heap->process);
    records_put_optional(records, process->parent_pid > 0, (uint64_t)process->parent_pid);
    records_put_text(records, process->command);
    records_put_text(records, heap->heap);
    records_put_count(records, heap->figures[FIGURE_ALLOCS]);
    records_put_count(records, count_frees(heap));
    records_put_count(records, heap->figures[FIGURE_BYTES]);
    records_put_count(records, heap->figures[FIGURE_PEAK_BYTES]);
    records_put_count(records, heap->figures[FIGURE_LIVE_BLOCKS]);
    records_put_count(records, heap->figures[FIGURE_LIVE_BYTES]);
    records_put_optional(records, process->exit_code != STORE_UNKNOWN, (uint64_t)process->exit_code);
    records_put_optional(records, process->signal != STORE_UNKNOWN, (uint64_t)process->signal);
    records_put_count(records, whole_heap(heap)->earlier_frees);
    records_put_text(records, process_origin_names[process->origin]);
    records_put_text(records, process_ending_names[process->ending]);
    records_put_count(records, (uint64_t)process->started_ms);
    records_put_optional(records, process->ended_ms != STORE_UNKNOWN, (uint64_t)process->ended_ms);
}

static void print_records(struct summary *summary)
{
    CLEANUP(records_deinit) struct records records = {.report = summary->report};
    bool nested = summary->report->options->format == FORMAT_JSON;

    records_add_columns(&records, PROCESS_KEYS, "parent_pid", "command", "heap", "allocs", "frees", "bytes",
                        "peak_bytes", "live_blocks", "live_bytes", "exit_code", "signal", "earlier_frees", "origin",
                        "ending", "started_ms", "ended_ms", nested ? "heaps" : NULL, NULL);
    VECTOR_EACH (image, &summary->images) {
        put_record(&records, image->heaps);
        if (nested)
            JSON_FIRST_OBJECTS (&records.json, records_next_key(&records), heap, image->heaps, image->heap_count)
                write_heap(&records.json, heap);
    }
    odd_ranks_write_json(&records);
    records_finish(&records, summary->omitted);
}

static char *describe_ending(const struct process_row *process)
{
    if (process->signal > 0)
        return text_format("signal %d (%s)", process->signal, strsignal(process->signal));
    if (process->exit_code != STORE_UNKNOWN)
        return text_format("exit %d", process->exit_code);
    if (!process->ending)
        return text_copy("no end recorded");
    return text_copy(process->ending == ENDED_BY_EXIT ? "exit, status unknown" : process_ending_names[process->ending]);
}

static const char *describe_origin(const struct process_row *process)
{
    if (process->origin == STARTED_BY_ATTACH)
        return "attached, ";
    if (process->origin == STARTED_BY_SNAPSHOT)
        return "snapshot, ";
    return process->origin == STARTED_BY_FORK ? "forked, " : "";
}

static void put_line(struct table *table, const struct recording *recording, const struct heap_total *heap, bool first)
{
    const struct process_row *process = &heap->process->row;
    AUTO_FREE char *ending = describe_ending(process);
    AUTO_FREE char *command = text_format("[%s%s] %s", describe_origin(process), ending, process->command);

    process_put_cells(table, recording, first ? heap->process : NULL);
    table_put_owned(table, label_heap(recording, heap));
    table_put(table, count_format(heap->figures[FIGURE_ALLOCS]).text);
    table_put(table, size_format(heap->figures[FIGURE_BYTES]).text);
    table_put(table, size_format(heap->figures[FIGURE_PEAK_BYTES]).text);
    table_put(table, size_format(heap->figures[FIGURE_LIVE_BYTES]).text);
    table_put(table, count_format(heap->figures[FIGURE_LIVE_BLOCKS]).text);
    table_put(table, first ? command : "");
}

static void print_images(struct summary *summary)
{
    CLEANUP(table_deinit) struct table table = {.terminal = summary->report->terminal};

    process_add_columns(&table, summary->report->recording);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "CALLS", "BYTES", "PEAK", "LIVE AT END", "IN BLOCKS", NULL);
    table_add_columns(&table, ALIGN_LEFT, "[END] COMMAND", NULL);
    VECTOR_EACH (image, &summary->images)
        for (size_t index = 0; index < image->heap_count; index++)
            if (index == 0 || image->heaps[index].row_count)
                put_line(&table, summary->report->recording, &image->heaps[index], index == 0);
    table_print(&table);
    VECTOR_EACH (image, &summary->images) {
        const struct process_row *process = &image->heaps->process->row;
        uint64_t count = whole_heap(image->heaps)->earlier_frees;

        if (count && process->origin == STARTED_BY_ATTACH)
            prose_print(summary->report, STYLE_PLAIN, "Pid %d also freed %s block%s from before the attach.",
                        process->pid, count_format(count).text, plural(count));
    }
    prose_print_detailed_omission(summary->report, summary->omitted, "process image",
                                  " (--sort peak_bytes puts the largest first)", NULL);
}

static void put_optional_size(struct table *table, int64_t bytes)
{
    table_put(table, bytes == STORE_UNKNOWN ? "-" : size_format((uint64_t)bytes).text);
}

static void print_pools(struct summary *summary)
{
    CLEANUP(table_deinit) struct table table = {.terminal = summary->report->terminal};

    process_add_columns(&table, summary->report->recording);
    table_add_columns(&table, ALIGN_RIGHT, "RESERVED", "IN USE", "PEAK RESERVED", "PEAK IN USE", NULL);
    table_add_columns(&table, ALIGN_LEFT, "POOL", NULL);
    VECTOR_EACH (image, &summary->images) {
        for (const struct heap_total *total = image->heaps; total < image->heaps + image->heap_count; total++) {
            const struct heap_row *heap = whole_heap(total);

            if (heap->number < HEAP_COUNT || !total->row_count)
                continue;
            process_put_cells(&table, summary->report->recording, total->process);
            put_optional_size(&table, heap->reserved_bytes);
            table_put(&table, size_format(heap->live_bytes).text);
            put_optional_size(&table, heap->peak_reserved_bytes);
            table_put(&table, size_format(heap->peak_bytes).text);
            table_put_owned(&table, label_heap(summary->report->recording, total));
        }
    }
    if (!table.cells.count)
        return;
    prose_print(summary->report, STYLE_PLAIN,
                "A pool's blocks lie inside the memory that it reserved, so heaps are never added up.");
    table_print(&table);
    putchar('\n');
}

static bool warn_of_blind_spots(struct report *report, struct error *error)
{
    AUTO_FREE_VECTOR struct blind_spots spots = {0};

    if (!blind_spots_list(report->analysis, &spots, error))
        return false;
    VECTOR_EACH (spot, &spots)
        *VECTOR_ADD(&report->warnings) = text_format(
            "blind spot: %s maps %s of anonymous memory for itself, and we cannot see inside it; %s",
            spot->binary->name, size_format(spot->bytes).text,
            spot->is_interpreter ? "record without --no-python or --no-python-objects to see Python's objects"
                                 : "if that is an allocator's, name its functions with --hook");
    return true;
}

static void print_busiest_modules(struct summary *summary)
{
    struct groups *busiest = &summary->busiest;
    AUTO_FREE char *list = NULL;
    size_t listed = 0;

    groups_rank(busiest, 0);
    VECTOR_EACH (row, &busiest->rows) {
        const char *module = analysis_owner_frame(busiest->analysis, row->stack_id).module;

        if (row->total != 0 || !module || listed == BUSIEST_MODULES)
            continue;
        listed++;
        text_append(&list, ", ", "%s %s", module,
                    share_format(row->figures[FIGURE_ALLOCS], busiest->totals.items->figures[FIGURE_ALLOCS]).text);
    }
    if (!list)
        return;
    prose_print(summary->report, STYLE_PLAIN, "Most %s calls: %s", busiest->totals.items->heap, list);
    putchar('\n');
}

static bool list_snapshots(struct summary *summary, struct error *error)
{
    struct snapshot_row row;

    VECTOR_EACH (image, &summary->images) {
        const struct process *process = image->heaps->process;

        if (!snapshot_find_nearest(&row, summary->report->recording, process,
                                   analysis_end_ms(summary->report->analysis, process), error))
            return false;
        if (row.number)
            *VECTOR_ADD(&summary->snapshots) = row;
    }
    return true;
}

/* Such a file has no calls and no peaks to list. */
static void print_only_snapshots(struct summary *summary)
{
    struct report *report = summary->report;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    prose_print(report, STYLE_PLAIN, "This file has snapshots, and no allocations.");
    putchar('\n');
    process_add_columns(&table, report->recording);
    table_add_columns(&table, ALIGN_RIGHT, "ANONYMOUS RSS", "LIVE", "FREE", "BLOCKS", NULL);
    table_add_columns(&table, ALIGN_LEFT, "COMMAND", NULL);
    VECTOR_EACH (row, &summary->snapshots) {
        const struct process *process = recording_find_process(report->recording, row->process_id);

        process_put_cells(&table, report->recording, process);
        table_put(&table, size_format(row->anonymous_bytes).text);
        table_put(&table, size_format(row->live_bytes).text);
        table_put(&table, size_format(row->free_bytes).text);
        table_put(&table, count_format(row->blocks).text);
        table_put(&table, process->row.command);
    }
    table_print(&table);
    prose_print_omission(report, summary->omitted, "process image");
    putchar('\n');
    prose_suggest(report, "What keeps the memory", "holders", "", NULL);
    prose_suggest(report, "All of it by type", "objects", "", NULL);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static void print_text(struct summary *summary)
{
    struct report *report = summary->report;
    const struct recording *recording = report->recording;
    const char *host = recording->has_several_hosts ? "several hosts" : recording->host;

    prose_print_heading(report, "Summary");
    if (recording_has_only_snapshots(recording)) {
        print_only_snapshots(summary);
        return;
    }
    prose_print(report, STYLE_PLAIN, "Recorded %zu process image%s for %s%s%s.", recording->processes.count,
                plural(recording->processes.count), duration_format(recording->duration_ms).text, *host ? " on " : "",
                host);
    if (report->options->filter.module || report->options->filter.under)
        prose_print(report, STYLE_PLAIN, "PEAK is what these allocations held when the whole heap peaked.");
    putchar('\n');
    print_images(summary);
    putchar('\n');
    odd_ranks_print(report);
    print_pools(summary);
    print_busiest_modules(summary);
    prose_suggest(report, "Who allocates most", "hotspots", "--by module", NULL);
    prose_suggest(report, "Who held the peak", "peak", "", NULL);
    prose_suggest(report, "What is lost or growing", "leaks", "", NULL);
    if (summary->snapshots.count)
        prose_suggest(report, "What keeps the memory", "holders", "", NULL);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(summary_deinit)
    struct summary summary = {
        .report = report,
        .groups.query = {.by = BY_PROCESS, .about = ALL_OR_PEAK_BLOCKS, .processes_apart = true},
        .busiest.query = {.by = BY_MODULE, .about = ALL_BLOCKS, .weight = FIGURE_ALLOCS},
    };
    bool text = options->format == FORMAT_TEXT;
    int sort_key = 0;

    if (!options_require_grouping(options, BY_PROCESS, error) ||
        !options_find_sort(options, sort_keys, &sort_key, error) || !report_analyse(report, error))
        return false;
    summary.groups.analysis = report->analysis;
    summary.busiest.analysis = report->analysis;
    /* The busiest modules are left out for a window, where a second pass over the events would double the time. */
    if (!groups_add_all(&summary.groups, error) || !warn_of_blind_spots(report, error) ||
        !fail_on_check(report, error) ||
        (text && !report->analysis->filter.windowed && !groups_add_all(&summary.busiest, error)))
        return false;
    ranks_compare(&report->ranks, &summary.groups, sort_key == SORT_BY_START ? FIGURE_PEAK_BYTES : sort_key);
    list_images(&summary, sort_key);
    if (text && !list_snapshots(&summary, error))
        return false;
    recording_disconnect(report->recording);
    (text ? print_text : print_records)(&summary);
    return true;
}

const struct command summary_command = {
    .name = "summary",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_FAIL_ON,
    .reads_snapshots = true,
    .purpose = "each process: its calls, its peak, and how it ended",
    .description = "Lists each process image, from its start, fork or exec to its exit or next\n"
                   "exec. A window counts the blocks allocated in it, and finds the peak inside it.\n"
                   "Sort keys: started_ms (the default), allocs, bytes, peak_bytes, live_blocks,\n"
                   "live_bytes.\n",
    .examples = "  memtrack summary run.db\n"
                "  memtrack summary run.db --sort peak_bytes --top 5\n",
    .run = run,
};
