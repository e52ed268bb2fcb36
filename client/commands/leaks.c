
#include "analysis/leaks/leaks.h"
#include "analysis/findings/wording.h"
#include "analysis/reports/selection.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/commands/odd_ranks.h"
#include "client/commands/ranking.h"
#include "client/commands/why.h"
#include "client/output/findings.h"
#include "client/output/prose.h"
#include "client/output/trends.h"

enum { DEFAULT_CHAINS = 5 };

static const struct sort_key sort_keys[] = {
    {"bytes", FIGURE_LIVE_BYTES}, {"blocks", FIGURE_LIVE_BLOCKS}, {"bytes_per_second", FIGURE_RATE}, {0}};

struct leaks_result {
    struct report report;
    struct groups groups;
    struct leaks leaks;
    struct advice_list advice;
    size_t folded_rows;
};

static void leaks_result_deinit(struct leaks_result *result)
{
    advice_list_deinit(&result->advice);
    leaks_deinit(&result->leaks);
    groups_deinit(&result->groups);
    report_deinit(&result->report);
}

/* Blocks that are still in use are listed only if an option asks about them. So are the blocks that a pool took, which
 * its own heap accounts for. Under --sample every block is unscanned and most rows are one sample, so those go too. */
static bool is_listed(const struct report *report, const struct group *row)
{
    const struct options *options = report->options;
    const struct filter *filter = &report->analysis->filter;

    if (row->label & LEAK_SUPPRESSED)
        return options->all;
    if (options->has_top || options->why || filter->windowed || options->grouping == BY_THREAD)
        return true;
    if ((row->label & LEAK_POOLED) && !filter->heap)
        return false;
    return selection_is_leak(row) || (leak_verdict(row) == VERDICT_UNSCANNED && !report->recording->estimated);
}

static void fold_rows(struct leaks_result *result)
{
    struct groups *groups = &result->groups;
    size_t kept = 0;

    VECTOR_EACH (row, &groups->rows)
        if (is_listed(&result->report, row))
            groups->rows.items[kept++] = *row;
    result->folded_rows = groups->rows.count - kept;
    groups->rows.count = kept;
}

static void write_amount(struct json *json, const char *key, struct amount amount)
{
    JSON_OBJECT (json, key) {
        json_put_count(json, "blocks", amount.blocks);
        json_put_count(json, "bytes", amount.bytes);
    }
}

static void print_records(struct leaks_result *result)
{
    CLEANUP(records_deinit) struct records records = {.report = &result->report};
    bool why = result->report.options->why;

    group_add_keys(&records, result->groups.query.by);
    records_add_columns(&records, "blocks", "bytes", "kind", "bytes_per_second", "suppressed", "pool", "stack_id",
                        "stack", why ? "why" : NULL, NULL);
    VECTOR_EACH (row, &result->groups.rows) {
        group_put_values(&records, &result->groups, row);
        records_put_count(&records, row->figures[FIGURE_LIVE_BLOCKS]);
        records_put_count(&records, row->figures[FIGURE_LIVE_BYTES]);
        records_put_text(&records, verdict_names[leak_verdict(row)]);
        records_put_optional(&records, leak_verdict(row) == VERDICT_GROWING, row->figures[FIGURE_RATE]);
        records_put_flag(&records, row->label & LEAK_SUPPRESSED);
        ranking_put_stack(&records, row);
        if (why)
            why_put_value(&records, &result->leaks, row);
    }
    if (records_are_json(&records))
        findings_write_json(&records, &result->report.findings);
    JSON_OBJECT (&records.extras, "totals") {
        for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
            write_amount(&records.extras, verdict_names[verdict], result->leaks.totals[verdict]);
        write_amount(&records.extras, "suppressed", result->leaks.suppressed);
        write_amount(&records.extras, "ended_threads", result->leaks.of_ended_threads);
    }
    advice_write_json(&records.extras, &result->advice);
    odd_ranks_write_json(&records);
    records_finish(&records, result->groups.omitted_rows + result->folded_rows);
}

static void append_amount(char **text, const char *separator, struct amount amount, const char *what)
{
    if (amount.blocks)
        text_append(text, separator, "%s in %s block%s %s", size_format(amount.bytes).text,
                    count_format(amount.blocks).text, plural(amount.blocks), what);
}

static void print_verdict(const struct report *report, const struct leaks *leaks)
{
    AUTO_FREE char *growing = text_format("keeps growing, by %s a second", size_format(leaks->bytes_per_second).text);
    AUTO_FREE char *text = NULL;

    append_amount(&text, "; ", leaks->totals[VERDICT_LOST], "is lost");
    append_amount(&text, "; ", leaks->totals[VERDICT_INDIRECT], "is held only by lost blocks");
    append_amount(&text, "; ", leaks->totals[VERDICT_GROWING], growing);
    if (!text)
        text = text_copy(leaks->scanned_processes ? "Nothing is lost, and nothing keeps growing"
                                                  : "Nothing keeps growing");
    prose_print(report, STYLE_STRONG, "%s.", text);
    if (leaks->unscanned_processes) {
        const char *remedy = leaks_can_scan(report->analysis) ? "; --scan does that now" : "";

        prose_print(report, STYLE_PLAIN, "%s not scanned, so unscanned blocks are not proven leaks%s.",
                    leaks->scanned_processes ? "Some processes were" : "Memory was",
                    report->recording->estimated ? "; a scan needs a recording without --sample" : remedy);
    }
    if (leaks->oldest_live_scan_ms && !report->options->scan)
        prose_print(report, STYLE_PLAIN, "The scan was made %s after the start, so later blocks are unscanned.",
                    duration_format(leaks->oldest_live_scan_ms).text);
}

static void print_rows(struct leaks_result *result)
{
    struct report *report = &result->report;
    const struct groups *groups = &result->groups;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = group_needs_pids(report, &groups->query);
    bool with_rate = result->leaks.totals[VERDICT_GROWING].blocks;

    table_add_columns(&table, ALIGN_LEFT, "KIND", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "BYTES", "BLOCKS", NULL);
    if (with_rate)
        table_add_columns(&table, ALIGN_RIGHT, "RATE", NULL);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", NULL);
    group_add_columns(&table, groups, with_pid);
    VECTOR_EACH (row, &groups->rows) {
        AUTO_FREE char *rate = rate_describe(row->figures[FIGURE_RATE]);

        table_put(&table, row->label & LEAK_SUPPRESSED ? "suppressed" : verdict_names[leak_verdict(row)]);
        table_put(&table, size_format(row->figures[FIGURE_LIVE_BYTES]).text);
        table_put(&table, count_format(row->figures[FIGURE_LIVE_BLOCKS]).text);
        if (with_rate)
            table_put(&table, rate);
        group_put_heap(&table, groups, row);
        group_put_cells(&table, groups, row, with_pid);
        group_put_notes(&table, report, groups, row);
        if (report->options->why)
            why_put_notes(&table, &result->leaks, row);
    }
    putchar('\n');
    table_print(&table);
    prose_print_omission(report, groups->omitted_rows, "row");
}

static void print_rest(const struct report *report, const struct leaks *leaks)
{
    AUTO_FREE char *threads =
        text_format("belongs to %s thread%s that %s ended", count_format(leaks->ended_threads).text,
                    plural(leaks->ended_threads), leaks->ended_threads == 1 ? "has" : "have");
    AUTO_FREE char *rest = NULL;
    AUTO_FREE char *ended = NULL;

    append_amount(&rest, ", ", leaks->totals[VERDICT_REACHABLE], "reachable");
    append_amount(&rest, ", ", leaks->totals[VERDICT_POSSIBLE], "possibly so");
    if (report->recording->estimated)
        append_amount(&rest, ", ", leaks->totals[VERDICT_UNSCANNED], "unscanned");
    append_amount(&rest, ", ", leaks->suppressed, "suppressed");
    append_amount(&ended, "", leaks->of_ended_threads, threads);
    putchar('\n');
    if (rest)
        prose_print(report, STYLE_PLAIN, "Also live: %s%s.", rest, report->options->all ? "" : "; --all lists them");
    if (ended)
        prose_print(report, STYLE_PLAIN, "Of all this, %s%s.", ended,
                    report->options->grouping == BY_THREAD ? "" : "; see --by thread");
    if (rest || ended)
        putchar('\n');
}

/* Each of these options asks for the table of verdicts, in place of the findings. */
static bool wants_table(const struct options *options)
{
    return options->has_grouping || options->why || options->all || options->sort;
}

static void print_findings(struct leaks_result *result)
{
    struct report *report = &result->report;
    const struct findings *findings = &report->findings;
    const struct finding *first = findings->list.items;
    bool has_blocks = findings->list.count && selection_is_about_blocks(first);
    AUTO_FREE char *unscanned = findings_describe_unscanned(findings, report->analysis);

    prose_print_heading(report, "Leaks");
    findings_print(report, findings);
    if (unscanned)
        prose_print(report, STYLE_PLAIN, "%s", unscanned);
    if (findings->remainder || findings->verdict || findings->unscanned_processes)
        putchar('\n');
    odd_ranks_print(report);
    if (has_blocks)
        prose_suggest(report, "With callers", "leaks", "--by stack", NULL);
    else if (findings->trivial_count || unscanned)
        prose_suggest(report, findings->trivial_count ? "The small ones" : "What is still allocated", "leaks",
                      "--by site", NULL);
    if (!findings->list.count || first->kind == FINDING_OUT_OF_MEMORY)
        prose_suggest(report, "What held most at the peak", "peak", "", NULL);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static void print_table(struct leaks_result *result)
{
    struct report *report = &result->report;
    const struct options *options = report->options;
    AUTO_FREE char *title = text_format("Leaks, by %s", grouping_names[options->grouping]);
    bool has_rows = result->groups.rows.count;

    prose_print_heading(report, title);
    print_verdict(report, &result->leaks);
    if (has_rows)
        print_rows(result);
    print_rest(report, &result->leaks);
    odd_ranks_print(report);
    advice_print(report, &result->advice);
    if (has_rows && options->grouping != BY_PYTHON && report->analysis->stacks.has_python)
        prose_suggest(report, "By Python line", "leaks", "--by python", NULL);
    if (has_rows && options->grouping != BY_STACK)
        prose_suggest(report, "With callers", "leaks", "--by stack", NULL);
    if (result->leaks.totals[VERDICT_GROWING].blocks)
        why_suggest(report, &result->leaks);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(leaks_result_deinit) struct leaks_result result = {.report.options = options};
    struct report *report = &result.report;
    int weight = 0;

    if (!options_find_sort(options, sort_keys, &weight, error) || !report_analyse(report, error))
        return STATUS_FAILED;
    result.groups = (struct groups){.analysis = report->analysis, .query = {.by = options->grouping, .weight = weight}};
    result.leaks =
        (struct leaks){.groups = &result.groups, .suppressions = &report->suppressions, .keeps_scans = options->why};
    bool shows_findings = options->format == FORMAT_TEXT && !wants_table(options);
    bool needs_rows = !shows_findings || report->recording->has_ranks || report->recording->has_several_hosts;
    if (((shows_findings || options->format == FORMAT_JSON) && !report_find_findings(report, error)) ||
        (needs_rows && !leaks_add_all(&result.leaks, error)) ||
        (!shows_findings && !advice_gather(&result.advice, report->analysis, error)) || !fail_on_check(report, error))
        return STATUS_FAILED;
    recording_disconnect(report->recording);
    fold_rows(&result);
    report->ranks.only_leaks = true;
    ranks_compare(&report->ranks, &result.groups, weight);
    groups_rank(&result.groups, options->why && !options->has_top && options->format == FORMAT_TEXT
                                    ? DEFAULT_CHAINS
                                    : ranking_choose_top(report));
    if (shows_findings)
        print_findings(&result);
    else if (options->format == FORMAT_TEXT)
        print_table(&result);
    else
        print_records(&result);
    return fail_on_conclude(report);
}

const struct command leaks_command = {
    .name = "leaks",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_LEAKS | OPTIONS_FAIL_ON,
    .purpose = "why memory grows: the line, the amount, and what to change",
    .description = "Prints a finding for each cause of lost or growing memory, the largest first.\n"
                   "With --by, --why, --all or --sort it gives each live block a verdict instead:\n"
                   "  lost        nothing points to it      indirect    only lost blocks do\n"
                   "  possible    only into its middle      reachable   it is in use, or cached\n"
                   "  growing     its site keeps growing    unscanned   no scan has seen it\n"
                   "A window keeps the blocks that were allocated in it.\n"
                   "Sort keys: bytes (the default), blocks, bytes_per_second.\n",
    .examples = "  memtrack leaks run.db\n"
                "  memtrack leaks run.db --by site\n"
                "  memtrack leaks live.db --scan --why\n"
                "  memtrack leaks run.db --suppressions lsan.supp --fail-on-leak\n",
    .run = run,
};
