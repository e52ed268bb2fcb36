#include "client/commands/ranking.h"

#include <inttypes.h>

#include "analysis/reports/modules.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/commands/odd_ranks.h"
#include "client/commands/peak_rss.h"
#include "client/output/prose.h"

enum {
    DEFAULT_RECORDS = 20,
    DEFAULT_STACKS = 5,     /* in text, where each takes many lines */
    ONE_LINE_COLUMNS = 140, /* in a narrower terminal, a site takes two lines */
    LONG_START_UP_MS = 100,
};

void ranking_put_stack(struct records *records, const struct group *row)
{
    records_put_text(records, row->pool);
    records_put_optional(records, row->stack_id, row->stack_id);
    records_put_stack(records, records->report->analysis, row->stack_id);
}

static void print_records(const struct ranking *ranking, struct report *report, struct groups *groups,
                          const struct process_peaks *peaks)
{
    CLEANUP(records_deinit) struct records records = {.report = report};

    groups_rank(groups, ranking_choose_top(report));
    group_add_keys(&records, groups->query.by);
    for (const char *const *key = ranking->keys; *key; key++)
        records_add_columns(&records, *key, NULL);
    records_add_columns(&records, "pool", "stack_id", "stack", NULL);
    VECTOR_EACH (row, &groups->rows) {
        group_put_values(&records, groups, row);
        ranking->put_values(&records, groups, row);
        ranking_put_stack(&records, row);
    }
    odd_ranks_write_json(&records);
    if (ranking->has_process_peak)
        peak_rss_write_json(peaks, &records);
    records_finish(&records, groups->omitted_rows);
}

size_t ranking_choose_top(const struct report *report)
{
    const struct options *options = report->options;
    size_t lines_per_row = 1;

    if (options->has_top)
        return options->top;
    if (options->format != FORMAT_TEXT)
        return DEFAULT_RECORDS;
    if (options->grouping == BY_STACK)
        return DEFAULT_STACKS;
    if (grouping_has_function(options->grouping) && report->terminal.columns < ONE_LINE_COLUMNS)
        lines_per_row++;
    if (options->grouping == BY_SITE && report->analysis->stacks.has_python)
        lines_per_row++;
    return report_screenful(report, lines_per_row);
}

void ranking_put_share(struct table *table, const struct groups *groups, const struct group *row)
{
    enum figure weight = groups->query.weight;

    table_put(table, share_format(row->figures[weight], groups->totals.items[row->total].figures[weight]).text);
}

static void print_section(const struct ranking *ranking, struct report *report, const struct groups *groups,
                          size_t index)
{
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    const struct heap_total *total = &groups->totals.items[index];
    enum figure weight = groups->query.weight;
    uint64_t weight_left = total->figures[weight];
    size_t rows_left = total->row_count;
    bool with_pid = group_needs_pids(report, &groups->query);

    putchar('\n');
    ranking->print_total(report, total);
    if (total->sample_bytes && !report->recording->estimated)
        prose_print(report, STYLE_PLAIN, "These are estimates, from one Python object for about every %s.",
                    size_format(total->sample_bytes).text);
    if (total->pooled[weight])
        prose_print(report, STYLE_PLAIN, "Pools took %s of this; what they handed out of it is in their own heaps.",
                    share_format(total->pooled[weight], total->figures[weight]).text);
    for (const char *const *title = ranking->titles; *title; title++)
        table_add_columns(&table, ALIGN_RIGHT, *title, NULL);
    group_add_columns(&table, groups, with_pid);
    VECTOR_EACH (row, &groups->rows) {
        if (row->total != index)
            continue;
        ranking->put_cells(&table, groups, row);
        group_put_cells(&table, report, groups, row, with_pid);
        weight_left -= row->figures[weight];
        rows_left--;
    }
    if (table.cells.count)
        table_print(&table);
    AUTO_FREE char *detail =
        text_format(" with %s of the total", share_format(weight_left, total->figures[weight]).text);
    AUTO_FREE char *option = table.titled ? NULL : text_format("--heap %s", total->heap);
    prose_print_detailed_omission(report, rows_left, "row", detail, option);
}

/* Where processes are kept apart, the one with the heaviest row comes first. Those with no row shown are left out. */
static void print_sections(const struct ranking *ranking, struct report *report, const struct groups *groups)
{
    AUTO_FREE bool *printed = memory_allocate(groups->totals.count, sizeof *printed);
    size_t rows_left = groups->rows.count + groups->omitted_rows;

    VECTOR_EACH (row, &groups->rows) {
        if (printed[row->total])
            continue;
        for (size_t index = 0; index < groups->totals.count; index++) {
            const struct heap_total *total = &groups->totals.items[index];

            if (total->row_count && total->process == groups->totals.items[row->total].process) {
                print_section(ranking, report, groups, index);
                printed[index] = true;
                rows_left -= total->row_count;
            }
        }
    }
    putchar('\n');
    prose_print_detailed_omission(report, rows_left, "row", " of other processes", "--pid");
}

/* A row adds up many stacks, so the caller that it shows must not be taken for the only one. */
static void explain_unnamed_sites(const struct report *report, const struct groups *groups)
{
    struct analysis *analysis = groups->analysis;
    bool unnamed = false;

    VECTOR_EACH (row, &groups->rows)
        unnamed = unnamed || !analysis_owner_frame(analysis, row->stack_id).function;
    if (unnamed && (groups->query.by == BY_SITE || groups->query.by == BY_FUNCTION))
        prose_print(report, STYLE_FAINT,
                    "Code with no name is shown under the nearest named caller on its heaviest stack.");
    if (groups->query.by == BY_SITE && analysis->stacks.has_python)
        prose_print(report, STYLE_FAINT, "A site's Python line is that of its heaviest stack.");
}

/* The heaviest row of the first heap shown, which is malloc unless a filter says otherwise. */
static const struct group *leading_row(struct groups *groups)
{
    const struct heap_total *totals = groups->totals.items;
    const struct group *leader = groups->rows.items;

    VECTOR_EACH (row, &groups->rows)
        if (row->total < leader->total && totals[row->total].process == totals[leader->total].process)
            leader = row;
    return leader;
}

static void suggest_next(struct report *report, struct groups *groups)
{
    const struct options *options = report->options;
    const char *command = options->command->name;
    const char *module = analysis_owner_frame(groups->analysis, leading_row(groups)->stack_id).module;
    enum grouping by = groups->query.by;

    if (by == BY_MODULE && module && !options->filter.module)
        prose_suggest(report, "Where in the first one", command, "--module", module);
    else if (by != BY_SITE)
        prose_suggest(report, "By site", command, "", NULL);
    else if (!options->filter.module)
        prose_suggest(report, "By library", command, "--by module", NULL);
    if (by != BY_PYTHON && report->analysis->stacks.has_python)
        prose_suggest(report, "By Python line", command, "--by python", NULL);
    if (by == BY_SITE || by == BY_FUNCTION)
        prose_suggest(report, "With callers", command, "--by stack", NULL);
    int64_t opened_ms = modules_last_opened_ms(report->analysis);
    if (groups->query.about == ALL_BLOCKS && !report->analysis->filter.windowed && opened_ms >= LONG_START_UP_MS)
        prose_suggest(report, "Since the last dlopen", command, "--from", unit_text("%" PRId64 "ms", opened_ms).text);
}

/* Lists each heap's own peak. Mappings are left out, since they are often mostly untouched. */
static void print_heaps_in_brief(struct report *report, const struct groups *groups, const struct process *process)
{
    AUTO_FREE char *heaps = NULL;

    VECTOR_EACH (total, &groups->totals)
        if (total->process == process && total->row_count && !total->is_mappings)
            text_append(&heaps, ", ", "%s %s", total->heap, size_format(total->figures[FIGURE_PEAK_BYTES]).text);
    putchar('\n');
    if (heaps)
        prose_print(report, STYLE_PLAIN, "Each heap's own peak, touched or not: %s.", heaps);
    odd_ranks_print(report);
    prose_suggest(report, "Those by site", "peak", "--by site", NULL);
    prose_suggest(report, "With callers", "peak", "--by stack", NULL);
}

/* Prints one section for each heap, and then what to do next. */
static void print_text(const struct ranking *ranking, struct report *report, struct groups *groups,
                       const struct process_peaks *peaks)
{
    bool is_brief = peaks->count && !report->options->has_grouping && !report->options->sort;

    prose_print_heading(report, "%s%s%s", ranking->title, is_brief ? "" : ", by ",
                        is_brief ? "" : grouping_names[groups->query.by]);
    const struct process *leader = peak_rss_print(peaks, report);
    if (is_brief && leader) {
        print_heaps_in_brief(report, groups, leader);
        return;
    }
    groups_rank(groups, ranking_choose_top(report));
    if (!groups->rows.count) {
        prose_print(report, STYLE_PLAIN, "%s", ranking->nothing);
        prose_suggest(report, "What was recorded", "summary", "", NULL);
        return;
    }
    print_sections(ranking, report, groups);
    odd_ranks_print(report);
    explain_unnamed_sites(report, groups);
    suggest_next(report, groups);
}

bool ranking_run(const struct ranking *ranking, struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(groups_deinit) struct groups groups = {.query = ranking->query};
    CLEANUP(process_peaks_deinit) struct process_peaks peaks = {0};
    int weight = 0;

    if (!options_find_sort(options, ranking->sort_keys, &weight, error) || !report_analyse(report, error))
        return false;
    groups.analysis = report->analysis;
    groups.query.by = options->grouping;
    groups.query.weight = weight;
    if (!groups_add_all(&groups, error) || !fail_on_check(report, error) ||
        (ranking->has_process_peak && !peak_rss_load(&peaks, report, error)))
        return false;
    /* A pager can block the printing for hours, and an open reader holds up the daemon. */
    recording_disconnect(report->recording);
    ranks_compare(&report->ranks, &groups, weight);
    (options->format == FORMAT_TEXT ? print_text : print_records)(ranking, report, &groups, &peaks);
    return true;
}
