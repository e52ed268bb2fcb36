#include "client/commands/ranking.h"

#include "client/commands/gates.h"
#include "client/commands/peak_moment.h"
#include "client/commands/ranks.h"

enum {
    DEFAULT_RECORDS = 20,
    DEFAULT_STACKS = 5,     /* in text, where each takes many lines */
    ONE_LINE_COLUMNS = 140, /* in a narrower terminal, a site takes two lines */
};

void ranking_put_stack(struct records *records, const struct group *row)
{
    records_put_text(records, row->pool);
    records_put_optional(records, row->stack_id, row->stack_id);
    records_put_stack(records, row->stack_id);
}

static void print_records(const struct ranking *ranking, struct report *report, struct groups *groups,
                          const struct process_peaks *peaks)
{
    CLEANUP(records_deinit) struct records records = {.report = report};

    groups_rank(groups, ranking_choose_top(report));
    identity_add_keys(&records, groups->query.by);
    ranking->add_keys(&records);
    records_add_columns(&records, "pool", "stack_id", "stack", NULL);
    VECTOR_EACH (row, &groups->rows) {
        identity_put_values(&records, groups, row);
        ranking->put_values(&records, groups, row);
        ranking_put_stack(&records, row);
    }
    ranks_add_extra(&records);
    if (ranking->has_process_peak)
        peak_moment_add_extra(peaks, &records);
    records_finish(&records, groups->omitted_rows);
}

size_t ranking_choose_top(const struct report *report)
{
    const struct options *options = report->options;
    bool two_lines = grouping_has_function(options->grouping) && report->terminal.columns < ONE_LINE_COLUMNS;

    if (options->has_top)
        return options->top;
    if (options->format != FORMAT_TEXT)
        return DEFAULT_RECORDS;
    return options->grouping == BY_STACK
               ? DEFAULT_STACKS
               : report_screenful(report, 1 + two_lines +
                                              (options->grouping == BY_SITE && report->analysis->stacks.has_python));
}

enum exit_status ranking_run(struct options *options, struct error *error)
{
    const struct ranking *ranking = options->command->ranking;
    CLEANUP(report_deinit) struct report report = {.options = options};
    CLEANUP(groups_deinit) struct groups groups = {.query = ranking->query};
    CLEANUP(process_peaks_deinit) struct process_peaks peaks = {0};
    int weight = 0;

    if (!options_find_sort(options, ranking->sort_keys, &weight, error) || !report_analyse(&report, error))
        return STATUS_FAILED;
    groups.analysis = report.analysis;
    groups.query.by = options->grouping;
    groups.query.weight = weight;
    if (!groups_add_all(&groups, error) || !gates_check(&report, error) ||
        (ranking->has_process_peak && !peak_moment_load(&peaks, &report, error)))
        return STATUS_FAILED;
    recording_disconnect(report.recording); /* a pager can hold up the printing for hours */
    ranks_compare(&report.ranks, &groups, weight);
    (options->format == FORMAT_TEXT ? ranking_print_text : print_records)(ranking, &report, &groups, &peaks);
    return gates_conclude(&report);
}
