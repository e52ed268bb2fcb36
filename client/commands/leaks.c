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

static void write_amount(struct json *json, const char *key, struct amount amount)
{
    JSON_OBJECT (json, key) {
        json_put_count(json, "blocks", amount.blocks);
        json_put_count(json, "bytes", amount.bytes);
    }
}

static void print_records(struct report *report, const struct leaks *leaks, const struct row_holders *holders,
                          const struct advice_list *advice, size_t omitted)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    bool why = report->options->why;

    group_add_keys(&records, leaks->groups->query.by);
    records_add_columns(&records, "blocks", "bytes", "kind", "bytes_per_second", "suppressed", "pool", "stack_id",
                        "stack", why ? "why" : NULL, NULL);
    VECTOR_EACH (row, &leaks->groups->rows) {
        group_put_values(&records, leaks->groups, row);
        records_put_count(&records, row->figures[FIGURE_LIVE_BLOCKS]);
        records_put_count(&records, row->figures[FIGURE_LIVE_BYTES]);
        records_put_text(&records, verdict_names[leak_verdict(row)]);
        records_put_optional(&records, leak_verdict(row) == VERDICT_GROWING, row->figures[FIGURE_RATE]);
        records_put_flag(&records, row->label & LEAK_SUPPRESSED);
        ranking_put_stack(&records, row);
        if (why)
            why_put_value(&records, leaks, holders, row);
    }
    if (records_are_json(&records))
        findings_write_json(&records, &report->findings);
    JSON_OBJECT (&records.extras, "totals") {
        for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
            write_amount(&records.extras, verdict_names[verdict], leaks->totals[verdict]);
        write_amount(&records.extras, "suppressed", leaks->suppressed);
        write_amount(&records.extras, "ended_threads", leaks->of_ended_threads);
    }
    advice_write_json(&records.extras, advice);
    odd_ranks_write_json(&records);
    records_finish(&records, omitted);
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

/* Returns whether --why had no answer for some row. */
static bool print_rows(struct report *report, const struct leaks *leaks, const struct row_holders *holders)
{
    const struct groups *groups = leaks->groups;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = group_needs_pids(report, &groups->query);
    bool with_rate = leaks->totals[VERDICT_GROWING].blocks;
    bool has_unknown_holder = false;

    table_add_columns(&table, ALIGN_LEFT, "KIND", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "BYTES", "BLOCKS", NULL);
    if (with_rate)
        table_add_columns(&table, ALIGN_RIGHT, "RATE", NULL);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", NULL);
    group_add_columns(&table, groups, with_pid);
    VECTOR_EACH (row, &groups->rows) {
        table_put(&table, row->label & LEAK_SUPPRESSED ? "suppressed" : verdict_names[leak_verdict(row)]);
        table_put(&table, size_format(row->figures[FIGURE_LIVE_BYTES]).text);
        table_put(&table, count_format(row->figures[FIGURE_LIVE_BLOCKS]).text);
        if (with_rate)
            table_put_rate(&table, row->figures[FIGURE_RATE]);
        group_put_heap(&table, groups, row);
        group_put_cells(&table, report, groups, row, with_pid);
        if (report->options->why && !why_put_notes(&table, leaks, holders, row))
            has_unknown_holder = true;
    }
    putchar('\n');
    table_print(&table);
    prose_print_omission(report, groups->omitted_rows, "row");
    return has_unknown_holder;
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

static void print_findings(struct report *report)
{
    const struct findings *findings = &report->findings;
    const struct finding *first = findings->list.items;
    bool has_blocks = findings->list.count && selection_is_about_blocks(first) && first->stack_id;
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
    if (findings->earlier_holders.count || (findings->list.count && first->holders.count))
        prose_suggest(report, "All holders", "holders", "", NULL);
    if ((!findings->list.count && !findings->earlier_process) ||
        (findings->list.count && first->kind == FINDING_OUT_OF_MEMORY))
        prose_suggest(report, "What held most at the peak", "peak", "", NULL);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static void print_table(struct report *report, const struct leaks *leaks, const struct row_holders *holders,
                        const struct advice_list *advice)
{
    const struct options *options = report->options;
    bool has_rows = leaks->groups->rows.count;

    prose_print_heading(report, "Leaks, by %s", grouping_names[options->grouping]);
    print_verdict(report, leaks);
    bool has_unknown_holder = has_rows && print_rows(report, leaks, holders);
    print_rest(report, leaks);
    odd_ranks_print(report);
    advice_print(report, advice);
    if (has_rows && options->grouping != BY_PYTHON && report->analysis->stacks.has_python)
        prose_suggest(report, "By Python line", "leaks", "--by python", NULL);
    if (has_rows && options->grouping != BY_STACK)
        prose_suggest(report, "With callers", "leaks", "--by stack", NULL);
    why_suggest(report, leaks, has_unknown_holder);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(groups_deinit) struct groups groups = {0};
    CLEANUP(leaks_deinit)
    struct leaks leaks = {.groups = &groups, .suppressions = &report->suppressions, .keeps_scans = options->why};
    CLEANUP(advice_list_deinit) struct advice_list advice = {0};
    CLEANUP(row_holders_deinit) struct row_holders holders = {.groups = &groups, .findings = &report->findings};
    int weight = 0;

    if (!options_find_sort(options, sort_keys, &weight, error) || !report_analyse(report, error))
        return false;
    groups = (struct groups){.analysis = report->analysis, .query = {.by = options->grouping, .weight = weight}};
    bool wants_table = options->has_grouping || options->why || options->all || options->sort;
    bool shows_findings = options->format == FORMAT_TEXT && !wants_table;
    bool needs_rows = !shows_findings || report->recording->has_ranks || report->recording->has_several_hosts;
    if (((shows_findings || options->format == FORMAT_JSON) && !report_find_findings(report, error)) ||
        (needs_rows && !leaks_add_all(&leaks, error)) ||
        (!shows_findings && !advice_gather(&advice, report->analysis, error)) || !fail_on_check(report, error))
        return false;
    if (leaks.totals[VERDICT_GROWING].blocks && !report_find_findings(report, error))
        return false;
    size_t all_rows = groups.rows.count;
    VECTOR_KEEP_IF(row, &groups.rows, is_listed(report, row));
    report->ranks.only_leaks = true;
    ranks_compare(&report->ranks, &groups, weight);
    groups_rank(&groups, options->why && !options->has_top && options->format == FORMAT_TEXT
                             ? DEFAULT_CHAINS
                             : ranking_choose_top(report));
    if (options->why && !row_holders_find(&holders, error))
        return false;
    recording_disconnect(report->recording);
    if (shows_findings)
        print_findings(report);
    else if (options->format == FORMAT_TEXT)
        print_table(report, &leaks, &holders, &advice);
    else
        print_records(report, &leaks, &holders, &advice, all_rows - groups.rows.count);
    return true;
}

const struct command leaks_command = {
    .name = "leaks",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_LEAKS | OPTIONS_FAIL_ON,
    .purpose = "why memory grows: the line, the holder, and what to change",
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
