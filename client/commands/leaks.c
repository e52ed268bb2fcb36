#include <inttypes.h>

#include "analysis/findings/wording.h"
#include "analysis/leaks/leaks.h"
#include "analysis/leaks/reference_chain.h"
#include "analysis/reports/selection.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/commands/odd_ranks.h"
#include "client/commands/ranking.h"
#include "client/output/findings.h"
#include "client/output/prose.h"
#include "client/output/trends.h"

enum { DEFAULT_CHAINS = 5, LINKS_AT_EACH_END = 8 };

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

static const char *module_of(const struct analysis *analysis, const struct root_row *root)
{
    return root && root->binary_id - 1 < analysis->recording->binaries.count
               ? analysis->recording->binaries.items[root->binary_id - 1].name
               : NULL;
}

static char *describe_thread(const struct reference_chain *path, const char *part)
{
    const char *name = NULL;

    VECTOR_EACH (thread, &path->process->threads)
        if (thread->tid == path->root->tid)
            name = thread->name;
    return name ? text_format("the %s of thread %d (%s)", part, path->root->tid, name)
                : text_format("the %s of thread %d", part, path->root->tid);
}

static char *describe_site(struct analysis *analysis, uint32_t stack_id)
{
    char *text = label_site(analysis, stack_id);
    struct frame python = analysis_python_frame(analysis, stack_id);
    AUTO_FREE char *line = label_line(&python);

    if (python.python)
        text_append(&text, ", from ", "%s", line);
    return text;
}

static char *describe_root(struct analysis *analysis, const struct reference_chain *path)
{
    const struct root_row *root = path->root;
    const char *module = module_of(analysis, root) ? module_of(analysis, root) : "an unknown module";
    AUTO_FREE char *site =
        root && root->stack_id < analysis->stacks.nodes.count ? describe_site(analysis, root->stack_id) : NULL;

    switch (root ? root->kind : ROOT_KINDS) {
    case ROOT_GLOBAL:
        return path->global ? text_format("the global %s in %s", path->global, module)
                            : text_format("a global in %s", module);
    case ROOT_STACK:
        return describe_thread(path, "stack or TLS");
    case ROOT_REGISTERS:
        return describe_thread(path, "registers");
    case ROOT_TLS:
        return describe_thread(path, "TLS");
    case ROOT_MAPPING:
        return text_format("memory mapped by %s", site ? site : "an unknown caller");
    case ROOT_EARLIER:
        return text_format("memory at 0x%" PRIx64 " from before the %s", root->start,
                           process_origin_names[path->process->row.origin]);
    case ROOT_ANONYMOUS:
        return text_format("anonymous memory at 0x%" PRIx64, root->start);
    case ROOT_POOL:
        return text_copy("a pool's own records");
    case ROOT_KERNEL:
        return text_copy("the kernel, as the data of an epoll event or a timer");
    default:
        return text_copy("no root");
    }
}

static char *describe_link(struct analysis *analysis, const struct chain_link *link)
{
    AUTO_FREE char *site = describe_site(analysis, link->stack_id);

    if (link->amount.blocks > 1)
        return text_format("-> %s linked %s blocks by %s", count_format(link->amount.blocks).text, link->heap, site);
    return text_format("-> %s of %s by %s", size_format(link->amount.bytes).text, link->heap, site);
}

/* For --why: puts under a row the chain of pointers that keeps its blocks alive. */
static void put_chain_notes(struct table *table, const struct leaks *leaks, const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    reference_chain_find(&path, leaks, row);
    if (!path.process) {
        table_put_note(table, "No scan has seen these blocks, so what holds them is not known.");
        return;
    }
    if (!path.root && path.links.count == 1)
        return;
    AUTO_FREE char *root = describe_root(analysis, &path);
    table_put_note(table, "%s is held by %s:", size_format(path.bytes).text, path.root ? root : "a lost block");
    for (size_t index = 0; index < path.links.count; index++) {
        bool is_shown = index < LINKS_AT_EACH_END || index + LINKS_AT_EACH_END >= path.links.count;
        AUTO_FREE char *line = is_shown ? describe_link(analysis, &path.links.items[index]) : NULL;

        if (is_shown || index == LINKS_AT_EACH_END)
            table_put_note(table, "%s", is_shown ? line : "-> ... (--json has the whole chain)");
    }
}

static void write_chain(struct records *records, const struct reference_chain *path, const char *root)
{
    struct json *json = &records->json;

    json_put_text(json, "root", path->root ? root : NULL);
    json_put_text(json, "root_kind", path->root ? root_names[path->root->kind] : NULL);
    json_put_text(json, "global", path->global);
    json_put_text(json, "module", module_of(records->report->analysis, path->root));
    json_put_count(json, "bytes", path->bytes);
    JSON_OBJECTS (json, "chain", link, &path->links) {
        json_put_text(json, "heap", link->heap);
        json_put_count(json, "blocks", link->amount.blocks);
        json_put_count(json, "bytes", link->amount.bytes);
        records_write_site(records, link->stack_id);
    }
}

/* For --why: puts a row's chain of pointers in the next column of JSON or CSV. */
static void put_chain_value(struct records *records, const struct leaks *leaks, const struct group *row)
{
    struct analysis *analysis = leaks->groups->analysis;
    CLEANUP(reference_chain_deinit) struct reference_chain path = {0};

    reference_chain_find(&path, leaks, row);
    if (!path.process) {
        records_put_text(records, NULL);
        return;
    }
    AUTO_FREE char *description = describe_root(analysis, &path);
    if (records_are_json(records)) {
        JSON_OBJECT (&records->json, records_next_key(records))
            write_chain(records, &path, description);
        return;
    }
    VECTOR_EACH (link, &path.links) {
        AUTO_FREE char *text = describe_link(analysis, link);

        text_append(&description, " ", "%s", text);
    }
    records_put_text(records, description);
}

/* Suggests --why, with --scan if need be, where that would show what holds the growing blocks. */
static void suggest_why(struct report *report, const struct leaks *leaks)
{
    const struct options *options = report->options;

    if (leaks_can_scan(report->analysis) && !(options->why && options->scan))
        prose_suggest(report, "What holds it", "leaks", "--scan --why", NULL);
    else if (leaks->scanned_growing_bytes > leaks->totals[VERDICT_GROWING].bytes / 2 && !options->why)
        prose_suggest(report, "What holds it", "leaks", "--why", NULL);
}

static void write_amount(struct json *json, const char *key, struct amount amount)
{
    JSON_OBJECT (json, key) {
        json_put_count(json, "blocks", amount.blocks);
        json_put_count(json, "bytes", amount.bytes);
    }
}

static void print_records(struct report *report, const struct leaks *leaks, const struct advice_list *advice,
                          size_t omitted)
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
            put_chain_value(&records, leaks, row);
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

static void print_rows(struct report *report, const struct leaks *leaks)
{
    const struct groups *groups = leaks->groups;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = group_needs_pids(report, &groups->query);
    bool with_rate = leaks->totals[VERDICT_GROWING].blocks;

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
        if (report->options->why)
            put_chain_notes(&table, leaks, row);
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

static void print_findings(struct report *report)
{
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

static void print_table(struct report *report, const struct leaks *leaks, const struct advice_list *advice)
{
    const struct options *options = report->options;
    bool has_rows = leaks->groups->rows.count;

    prose_print_heading(report, "Leaks, by %s", grouping_names[options->grouping]);
    print_verdict(report, leaks);
    if (has_rows)
        print_rows(report, leaks);
    print_rest(report, leaks);
    odd_ranks_print(report);
    advice_print(report, advice);
    if (has_rows && options->grouping != BY_PYTHON && report->analysis->stacks.has_python)
        prose_suggest(report, "By Python line", "leaks", "--by python", NULL);
    if (has_rows && options->grouping != BY_STACK)
        prose_suggest(report, "With callers", "leaks", "--by stack", NULL);
    if (leaks->totals[VERDICT_GROWING].blocks)
        suggest_why(report, leaks);
    prose_suggest(report, "What resident memory is made of", "rss", "", NULL);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(groups_deinit) struct groups groups = {0};
    CLEANUP(leaks_deinit)
    struct leaks leaks = {.groups = &groups, .suppressions = &report->suppressions, .keeps_scans = options->why};
    CLEANUP(advice_list_deinit) struct advice_list advice = {0};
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
    recording_disconnect(report->recording);
    size_t all_rows = groups.rows.count;
    VECTOR_KEEP_IF(row, &groups.rows, is_listed(report, row));
    report->ranks.only_leaks = true;
    ranks_compare(&report->ranks, &groups, weight);
    groups_rank(&groups, options->why && !options->has_top && options->format == FORMAT_TEXT
                             ? DEFAULT_CHAINS
                             : ranking_choose_top(report));
    if (shows_findings)
        print_findings(report);
    else if (options->format == FORMAT_TEXT)
        print_table(report, &leaks, &advice);
    else
        print_records(report, &leaks, &advice, all_rows - groups.rows.count);
    return true;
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
