#include <inttypes.h>

#include "analysis/findings/wording.h"
#include "analysis/leaks/leaks.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/gates.h"
#include "client/commands/ranking.h"
#include "client/commands/ranks.h"
#include "client/commands/why.h"
#include "client/output/figures.h"
#include "client/output/findings.h"
#include "client/output/page.h"

enum { DEFAULT_CHAINS = 5 };

static const struct sort_key sort_keys[] = {
    {"bytes", FIGURE_LIVE_BYTES}, {"blocks", FIGURE_LIVE_BLOCKS}, {"bytes_per_second", FIGURE_RATE}, {0}};

struct verdicts {
    struct report report;
    struct groups groups;
    struct leaks leaks;
    struct advice_list advice;
    size_t folded_rows;
};

static void verdicts_deinit(struct verdicts *verdicts)
{
    advice_list_deinit(&verdicts->advice);
    leaks_deinit(&verdicts->leaks);
    groups_deinit(&verdicts->groups);
    report_deinit(&verdicts->report);
}

/* Blocks in use are no news, unless the question is about them. */
static void fold_rows(struct verdicts *verdicts)
{
    const struct options *options = verdicts->report.options;
    const struct filter *filter = &verdicts->report.analysis->filter;
    struct groups *groups = &verdicts->groups;
    bool shows_all = options->has_top || options->why || filter->windowed || options->grouping == BY_THREAD;
    bool hides_unscanned = verdicts->report.recording->estimated; /* since all are, and most are one sample */
    size_t kept = 0;

    VECTOR_EACH (row, &groups->rows) {
        bool is_news =
            verdict_is_finding(leak_verdict(row)) || (leak_verdict(row) == VERDICT_UNSCANNED && !hides_unscanned);

        if (row->label & LEAK_SUPPRESSED ? options->all
                                         : shows_all || (is_news && (!(row->label & LEAK_POOLED) || filter->heap)))
            groups->rows.items[kept++] = *row;
    }
    verdicts->folded_rows = groups->rows.count - kept;
    groups->rows.count = kept;
}

static void add_totals(struct records *records, const struct leaks *leaks)
{
    AUTO_FREE char *members = NULL;

    for (enum verdict verdict = 0; verdict < VERDICTS + 2; verdict++) {
        const struct amount *amount = verdict < VERDICTS    ? &leaks->totals[verdict]
                                      : verdict == VERDICTS ? &leaks->suppressed
                                                            : &leaks->of_ended_threads;

        text_append(&members, ", ", "\"%s\": {\"blocks\": %" PRIu64 ", \"bytes\": %" PRIu64 "}",
                    verdict < VERDICTS    ? verdict_names[verdict]
                    : verdict == VERDICTS ? "suppressed"
                                          : "ended_threads",
                    amount->blocks, amount->bytes);
    }
    AUTO_FREE char *encoded = text_format("{%s}", members);
    records_add_extra(records, "totals", encoded);
}

static void print_records(struct verdicts *verdicts)
{
    CLEANUP(records_deinit) struct records records = {.report = &verdicts->report};
    bool why = verdicts->report.options->why;

    identity_add_keys(&records, verdicts->groups.query.by);
    records_add_columns(&records, "blocks", "bytes", "kind", "bytes_per_second", "suppressed", "pool", "stack_id",
                        "stack", why ? "why" : NULL, NULL);
    VECTOR_EACH (row, &verdicts->groups.rows) {
        identity_put_values(&records, &verdicts->groups, row);
        records_put_count(&records, row->figures[FIGURE_LIVE_BLOCKS]);
        records_put_count(&records, row->figures[FIGURE_LIVE_BYTES]);
        records_put_text(&records, verdict_names[leak_verdict(row)]);
        records_put_optional(&records, leak_verdict(row) == VERDICT_GROWING, row->figures[FIGURE_RATE]);
        records_put_flag(&records, row->label & LEAK_SUPPRESSED);
        ranking_put_stack(&records, row);
        if (why)
            why_put_value(&records, &verdicts->leaks, row);
    }
    if (records_are_json(&records))
        findings_add_extra(&records, &verdicts->report.findings);
    add_totals(&records, &verdicts->leaks);
    advice_add_extra(&records, &verdicts->advice);
    ranks_add_extra(&records);
    records_finish(&records, verdicts->groups.omitted_rows + verdicts->folded_rows);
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
    page_print(report, STYLE_STRONG, "%s.",
               text                       ? text
               : leaks->scanned_processes ? "Nothing is lost, and nothing keeps growing"
                                          : "Nothing keeps growing");
    if (leaks->unscanned_processes)
        page_print(report, STYLE_PLAIN, "%s not scanned, so unscanned blocks are not proven leaks%s.",
                   leaks->scanned_processes ? "Some processes were" : "Memory was",
                   report->recording->estimated       ? "; a scan needs a recording without --sample"
                   : leaks_can_scan(report->analysis) ? "; --scan does that now"
                                                      : "");
    if (leaks->oldest_live_scan_ms && !report->options->scan)
        page_print(report, STYLE_PLAIN, "The scan was made %s after the start, so later blocks are unscanned.",
                   duration_format(leaks->oldest_live_scan_ms).text);
}

static void print_rows(struct verdicts *verdicts)
{
    struct report *report = &verdicts->report;
    const struct groups *groups = &verdicts->groups;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = identity_needs_pids(report, &groups->query);
    bool with_rate = verdicts->leaks.totals[VERDICT_GROWING].blocks;

    table_add_column(&table, "KIND", ALIGN_LEFT);
    table_add_column(&table, "BYTES", ALIGN_RIGHT);
    table_add_column(&table, "BLOCKS", ALIGN_RIGHT);
    if (with_rate)
        table_add_column(&table, "RATE", ALIGN_RIGHT);
    table_add_column(&table, "HEAP", ALIGN_LEFT);
    identity_add_columns(&table, groups, with_pid);
    VECTOR_EACH (row, &groups->rows) {
        AUTO_FREE char *rate = rate_describe(row->figures[FIGURE_RATE]);

        table_put(&table, row->label & LEAK_SUPPRESSED ? "suppressed" : verdict_names[leak_verdict(row)]);
        table_put(&table, size_format(row->figures[FIGURE_LIVE_BYTES]).text);
        table_put(&table, count_format(row->figures[FIGURE_LIVE_BLOCKS]).text);
        if (with_rate)
            table_put(&table, rate);
        identity_put_heap(&table, groups, row);
        identity_put_cells(&table, groups, row, with_pid);
        identity_put_notes(&table, report, groups, row);
        if (report->options->why)
            why_put_notes(&table, &verdicts->leaks, row);
    }
    putchar('\n');
    table_print(&table);
    page_print_omission(report, groups->omitted_rows, "row");
}

static void print_rest(const struct report *report, const struct leaks *leaks)
{
    AUTO_FREE char *threads =
        text_format("belongs to %s thread%s that ha%s ended", count_format(leaks->ended_threads).text,
                    plural(leaks->ended_threads), leaks->ended_threads == 1 ? "s" : "ve");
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
        page_print(report, STYLE_PLAIN, "Also live: %s%s.", rest, report->options->all ? "" : "; --all lists them");
    if (ended)
        page_print(report, STYLE_PLAIN, "Of all this, %s%s.", ended,
                   report->options->grouping == BY_THREAD ? "" : "; see --by thread");
    if (rest || ended)
        putchar('\n');
}

/* These options are about the table's rows. */
static bool wants_table(const struct options *options)
{
    return options->has_grouping || options->why || options->all || options->sort;
}

static void print_findings(struct verdicts *verdicts)
{
    struct report *report = &verdicts->report;
    const struct findings *findings = &report->findings;
    const struct finding *first = findings->list.items;
    bool has_blocks = findings->list.count && first->kind <= FINDING_GARBAGE;
    AUTO_FREE char *unscanned = findings_describe_unscanned(findings, report->analysis);

    page_print_heading(report, "Leaks");
    findings_print(report, findings);
    if (unscanned)
        page_print(report, STYLE_PLAIN, "%s", unscanned);
    if (findings->remainder || findings->verdict || findings->unscanned_processes)
        putchar('\n');
    ranks_print(report);
    if (has_blocks)
        page_suggest(report, "With callers", "leaks", "--by stack", NULL);
    else if (findings->trivial_count || unscanned)
        page_suggest(report, findings->trivial_count ? "The small ones" : "What is still allocated", "leaks",
                     "--by site", NULL);
    if (!findings->list.count || first->kind == FINDING_OUT_OF_MEMORY)
        page_suggest(report, "What held most at the peak", "peak", "", NULL);
    page_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static void print_table(struct verdicts *verdicts)
{
    struct report *report = &verdicts->report;
    const struct options *options = report->options;
    AUTO_FREE char *title = text_format("Leaks, by %s", grouping_names[options->grouping]);
    bool has_rows = verdicts->groups.rows.count;

    page_print_heading(report, title);
    print_verdict(report, &verdicts->leaks);
    if (has_rows)
        print_rows(verdicts);
    print_rest(report, &verdicts->leaks);
    ranks_print(report);
    advice_print(report, &verdicts->advice);
    if (has_rows && options->grouping != BY_PYTHON && report->analysis->stacks.has_python)
        page_suggest(report, "By Python line", "leaks", "--by python", NULL);
    if (has_rows && options->grouping != BY_STACK)
        page_suggest(report, "With callers", "leaks", "--by stack", NULL);
    if (verdicts->leaks.totals[VERDICT_GROWING].blocks)
        why_suggest(report, &verdicts->leaks);
    page_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(verdicts_deinit) struct verdicts verdicts = {.report.options = options};
    struct report *report = &verdicts.report;
    int weight = 0;

    if (!options_find_sort(options, sort_keys, &weight, error) || !report_analyse(report, error))
        return STATUS_FAILED;
    verdicts.groups =
        (struct groups){.analysis = report->analysis, .query = {.by = options->grouping, .weight = weight}};
    verdicts.leaks =
        (struct leaks){.groups = &verdicts.groups, .suppressions = &report->suppressions, .keeps_scans = options->why};
    bool shows_findings = options->format == FORMAT_TEXT && !wants_table(options);
    bool needs_rows = !shows_findings || report->recording->has_ranks || report->recording->has_several_hosts;
    if (((shows_findings || options->format == FORMAT_JSON) && !report_find_findings(report, error)) ||
        (needs_rows && !leaks_add_all(&verdicts.leaks, error)) ||
        (!shows_findings && !advice_gather(&verdicts.advice, report->analysis, error)) || !gates_check(report, error))
        return STATUS_FAILED;
    recording_disconnect(report->recording);
    fold_rows(&verdicts);
    report->ranks.only_leaks = true;
    ranks_compare(&report->ranks, &verdicts.groups, weight);
    groups_rank(&verdicts.groups, options->why && !options->has_top && options->format == FORMAT_TEXT
                                      ? DEFAULT_CHAINS
                                      : ranking_choose_top(report));
    if (shows_findings)
        print_findings(&verdicts);
    else if (options->format == FORMAT_TEXT)
        print_table(&verdicts);
    else
        print_records(&verdicts);
    return gates_conclude(report);
}

const struct command leaks_command = {
    .name = "leaks",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_LEAKS | OPTIONS_GATES,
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
