#include "analysis/growth/growth.h"

#include "base/units.h"
#include "client/commands/fail_on.h"
#include "client/commands/odd_ranks.h"
#include "client/commands/ranking.h"
#include "client/output/prose.h"
#include "client/output/trends.h"

static const struct sort_key sort_keys[] = {
    {"bytes", FIGURE_LIVE_BYTES}, {"bytes_per_second", FIGURE_RATE}, {"blocks", FIGURE_LIVE_BLOCKS}, {0}};

/* A group with no series of its own held the same amount throughout. */
static struct series series_of(const struct group_growth *growth)
{
    struct series series = growth->series ? *growth->series : (struct series){0};

    for (size_t point = 0; !growth->series && point < TREND_POINTS; point++)
        series.floors[point] = growth->bytes;
    return series;
}

static void print_records(struct report *report, const struct growth *growth, const struct advice_list *advice)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    bool is_json = records_are_json(&records);

    group_add_keys(&records, growth->groups->query.by);
    records_add_columns(&records, "blocks", "bytes", "bytes_per_second", "trend", "from_ms", "to_ms", "pool",
                        "stack_id", "stack", is_json ? "series" : NULL, NULL);
    VECTOR_EACH (row, &growth->groups->rows) {
        const struct group_growth *own = &growth->rows.items[row->id];
        struct series series = series_of(own);

        group_put_values(&records, growth->groups, row);
        records_put_count(&records, own->blocks);
        records_put_count(&records, own->bytes);
        records_put_count(&records, own->trend.bytes_per_second);
        records_put_text(&records, trend_names[own->trend.kind]);
        records_put_signed(&records, own->span.start_ms);
        records_put_signed(&records, own->span.end_ms);
        ranking_put_stack(&records, row);
        if (is_json)
            records_put_series(&records, &series);
    }
    advice_write_json(&records.extras, advice);
    odd_ranks_write_json(&records);
    records_finish(&records, growth->groups->omitted_rows);
}

static void print_span(const struct report *report, const struct growth *growth)
{
    const struct group *first = growth->groups->rows.items;
    struct span span = growth->rows.items[first->id].span;

    prose_print(report, STYLE_PLAIN, "OVER TIME shows %s from %s to %s%s. %s.", first->process->title,
                duration_format(span.start_ms).text, duration_format(span.end_ms).text,
                report->analysis->filter.windowed ? "" : ", after its first imports and before it shut down",
                growth->rows.items[first->id].can_be_judged ? "BYTES is what was held at the end of that"
                                                            : "That is too short to judge growth");
    putchar('\n');
}

static void print_rows(struct report *report, const struct growth *growth)
{
    const struct groups *groups = growth->groups;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = report_has_several_processes(report) && groups->query.by != BY_PROCESS;

    table_add_columns(&table, ALIGN_LEFT, "TREND", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "BYTES", "RATE", "OVER TIME", NULL);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", NULL);
    group_add_columns(&table, groups, with_pid);
    VECTOR_EACH (row, &groups->rows) {
        const struct group_growth *own = &growth->rows.items[row->id];
        struct series series = series_of(own);

        table_put(&table, trend_names[own->trend.kind]);
        table_put(&table, size_format(own->bytes).text);
        table_put_rate(&table, own->trend.bytes_per_second);
        table_put_sparkline(&table, &series);
        group_put_heap(&table, groups, row);
        group_put_cells(&table, report, groups, row, with_pid);
    }
    table_print(&table);
    prose_print_omission(report, groups->omitted_rows, "row");
    putchar('\n');
}

static void print_text(struct report *report, const struct growth *growth, const struct advice_list *advice)
{
    prose_print_heading(report, "Growth, by %s", grouping_names[growth->groups->query.by]);
    if (growth->groups->rows.count) {
        print_span(report, growth);
        print_rows(report, growth);
    } else {
        prose_print(report, STYLE_PLAIN, "No allocation was found.");
    }
    odd_ranks_print(report);
    advice_print(report, advice);
    if (growth->groups->query.by != BY_PYTHON && report->analysis->stacks.has_python)
        prose_suggest(report, "By Python line", "growth", "--by python", NULL);
    prose_suggest(report, "Whether it is lost", "leaks", "", NULL);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(groups_deinit) struct groups groups = {0};
    CLEANUP(growth_deinit) struct growth growth = {.groups = &groups};
    CLEANUP(advice_list_deinit) struct advice_list advice = {0};
    int weight = 0;

    if (!options_find_sort(options, sort_keys, &weight, error) || !report_analyse(report, error))
        return false;
    groups = (struct groups){.analysis = report->analysis, .query = {.by = options->grouping, .weight = weight}};
    if (!growth_add_all(&growth, error) || !advice_gather(&advice, report->analysis, error) ||
        !fail_on_check(report, error))
        return false;
    recording_disconnect(report->recording);
    ranks_compare(&report->ranks, &groups, FIGURE_RATE);
    groups_rank(&groups, ranking_choose_top(report));
    (options->format == FORMAT_TEXT ? print_text : print_records)(report, &growth, &advice);
    return true;
}

const struct command growth_command = {
    .name = "growth",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_FAIL_ON,
    .purpose = "which sites keep growing, and which have levelled off",
    .description = "Classes each site as growing (it rose for as long as the program worked),\n"
                   "plateau (it rose, and levelled off) or flat. Imports, idle spells and shutting\n"
                   "down do not count. Sort keys: bytes (the default), bytes_per_second, blocks.\n",
    .examples = "  memtrack growth run.db --by python\n"
                "  memtrack growth run.db --from warm --fail-on-growth=1M/min\n",
    .run = run,
};
