#include "client/ranking.h"

enum {
    DEFAULT_RECORDS = 20,
    DEFAULT_STACKS = 5,     /* in text, where each takes many lines */
    ONE_LINE_COLUMNS = 140, /* in a narrower terminal, a site takes two lines */
};

static void add_keys(struct records *records, enum grouping by)
{
    records_add_columns(records, "pid", "process_id", "heap", NULL);
    if (by == BY_PROCESS)
        records_add_columns(records, "command", NULL);
    if (by == BY_THREAD)
        records_add_columns(records, "tid", "thread", NULL);
    if (by == BY_COMPONENT)
        records_add_columns(records, "component", NULL);
    if (by == BY_PYTHON)
        records_add_columns(records, "function", "file", "line", NULL);
    if (grouping_has_module(by))
        records_add_columns(records, "module", "module_path", NULL);
    if (grouping_has_function(by))
        records_add_columns(records, "function", "file", "line", "offset", NULL);
}

static void put_identity(struct records *records, const struct groups *groups, const struct group *row)
{
    enum grouping by = groups->question.by;
    struct frame owner = analysis_owner_frame(groups->analysis, row->stack_id);

    records_put_optional(records, row->pid, (uint64_t)row->pid);
    records_put_optional(records, row->process, row->process ? row->process->row.id : 0);
    records_put_text(records, groups->totals.items[row->total].heap);
    if (by == BY_PROCESS && row->process)
        records_put_text(records, row->process->row.command);
    if (by == BY_THREAD && row->process) {
        records_put_count(records, (uint64_t)row->process->threads.items[row->thread - 1].tid);
        records_put_text(records, row->process->threads.items[row->thread - 1].name);
    }
    if (by == BY_COMPONENT)
        records_put_text(records, analysis_component(groups->analysis, row->stack_id));
    if (by == BY_PYTHON) {
        struct frame python = analysis_python_frame(groups->analysis, row->stack_id);

        records_put_text(records, python.function);
        records_put_text(records, python.file);
        records_put_optional(records, python.line, python.line);
    }
    if (grouping_has_module(by)) {
        records_put_text(records, owner.module);
        records_put_text(records, owner.module_path);
    }
    if (grouping_has_function(by)) {
        records_put_text(records, owner.function);
        records_put_text(records, owner.file);
        records_put_optional(records, owner.line && grouping_has_line(by), owner.line);
        records_put_count(records, owner.offset);
    }
}

static void print_records(const struct ranking *ranking, struct report *report, struct groups *groups)
{
    CLEANUP(records_deinit) struct records records = {.report = report};

    add_keys(&records, groups->question.by);
    ranking->add_keys(&records);
    records_add_columns(&records, "pool", "stack_id", "stack", NULL);
    VECTOR_EACH (row, &groups->rows) {
        put_identity(&records, groups, row);
        ranking->put_values(&records, groups, row);
        records_put_text(&records, row->pool);
        records_put_optional(&records, row->stack_id, row->stack_id);
        records_put_stack(&records, row->stack_id);
    }
    records_finish(&records, groups->omitted_rows);
}

static size_t choose_top(const struct report *report)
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
    CLEANUP(groups_deinit) struct groups groups = {.question = ranking->question};
    int weight = 0;

    if (!options_find_sort(options, ranking->sort_keys, &weight, error) || !report_analyse(&report, error))
        return STATUS_FAILED;
    groups.analysis = report.analysis;
    groups.question.by = options->grouping;
    groups.question.weight = weight;
    if (!groups_add_all(&groups, error))
        return STATUS_FAILED;
    recording_disconnect(report.recording); /* a pager can hold up the printing for hours */
    groups_rank(&groups, choose_top(&report));
    (options->format == FORMAT_TEXT ? ranking_print_text : print_records)(ranking, &report, &groups);
    return STATUS_DONE;
}
