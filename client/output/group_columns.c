#include "client/output/group_columns.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/stack_text.h"

/* The pid and the id are 0 for a row that spans several processes. */
static void put_identity(struct records *records, int32_t pid, uint32_t id, const char *host, int32_t rank)
{
    records_put_optional(records, pid, (uint64_t)pid);
    records_put_optional(records, id, id);
    records_put_text(records, host);
    records_put_optional(records, rank != STORE_UNKNOWN, (uint64_t)rank);
}

void process_put_values(struct records *records, const struct process *process)
{
    put_identity(records, process->row.pid, process->row.id, process->row.host, process->row.rank);
}

void process_add_columns(struct table *table, const struct recording *recording)
{
    if (recording->has_ranks)
        table_add_columns(table, ALIGN_RIGHT, "RANK", NULL);
    if (recording->has_several_hosts)
        table_add_columns(table, ALIGN_LEFT, "HOST", NULL);
    table_add_columns(table, ALIGN_RIGHT, "PID", NULL);
}

void process_put_cells(struct table *table, const struct recording *recording, const struct process *process)
{
    bool has_rank = process && process->row.rank != STORE_UNKNOWN;

    if (recording->has_ranks)
        table_put(table, has_rank ? unit_text("%d", process->row.rank).text : "");
    if (recording->has_several_hosts)
        table_put(table, process && process->row.host ? process->row.host : "");
    table_put(table, process ? unit_text("%d", process->row.pid).text : "");
}

void group_add_keys(struct records *records, enum grouping by)
{
    records_add_columns(records, PROCESS_KEYS, "heap", NULL);
    if (by == BY_PROCESS)
        records_add_columns(records, "command", NULL);
    if (by == BY_THREAD)
        records_add_columns(records, "tid", "thread", "thread_ended", NULL);
    if (by == BY_COMPONENT)
        records_add_columns(records, "component", NULL);
    if (by == BY_PYTHON)
        records_add_columns(records, "function", "file", "line", "inferred", NULL);
    if (grouping_has_module(by))
        records_add_columns(records, "module", "module_path", NULL);
    if (grouping_has_function(by))
        records_add_columns(records, "function", "file", "line", "offset", NULL);
}

void group_put_values(struct records *records, const struct groups *groups, const struct group *row)
{
    enum grouping by = groups->query.by;
    struct frame owner = analysis_owner_frame(groups->analysis, row->stack_id);

    put_identity(records, row->pid, row->process ? row->process->row.id : 0, row->host, row->rank);
    records_put_text(records, groups->totals.items[row->total].heap);
    if (by == BY_PROCESS && row->process)
        records_put_text(records, row->process->row.command);
    if (by == BY_THREAD && row->process) {
        const struct thread_row *thread = &row->process->threads.items[row->thread - 1];

        records_put_count(records, (uint64_t)thread->tid);
        records_put_text(records, thread->name);
        records_put_flag(records, thread->ended_ms != STORE_UNKNOWN);
    }
    if (by == BY_COMPONENT)
        records_put_text(records, analysis_component(groups->analysis, row->stack_id));
    if (by == BY_PYTHON) {
        struct frame python = analysis_python_frame(groups->analysis, row->stack_id);

        records_put_text(records, python.function);
        records_put_text(records, python.file);
        records_put_optional(records, python.line, python.line);
        records_put_flag(records, attribution_is_inferred(groups->analysis->attribution, row->stack_id));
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

bool group_needs_pids(const struct report *report, const struct group_query *query)
{
    return report_has_several_processes(report) && !query->processes_apart &&
           (grouping_has_line(query->by) || query->by == BY_THREAD);
}

void group_put_heap(struct table *table, const struct groups *groups, const struct group *row)
{
    AUTO_FREE char *text = label_heap(groups->analysis->recording, &groups->totals.items[row->total]);

    if (row->pool)
        text_append(&text, " for ", "%s", row->pool);
    table_put(table, text);
}

void group_put_cells(struct table *table, const struct report *report, const struct groups *groups,
                     const struct group *row, bool with_pid)
{
    if (with_pid)
        process_put_cells(table, groups->analysis->recording, row->process);
    if (grouping_has_module(groups->query.by))
        table_put(table, label_owner_module(groups->analysis, row->stack_id));
    if (groups->query.by != BY_MODULE)
        table_put_owned(table, label_group(groups, row));
    if (groups->query.by == BY_STACK)
        stack_text_put(table, report, row->stack_id);
    else if (groups->query.by == BY_SITE)
        stack_text_put_python(table, report, row->stack_id);
    else if (groups->query.by == BY_PYTHON && attribution_is_inferred(groups->analysis->attribution, row->stack_id))
        table_put_note(table, "inferred: a worker thread allocated while this line was calling its library");
}

const char *grouping_title(enum grouping by)
{
    static const char *const titles[GROUPING_COUNT] = {
        [BY_MODULE] = "MODULE",   [BY_SITE] = "SITE",           [BY_FUNCTION] = "FUNCTION",
        [BY_STACK] = "STACK",     [BY_THREAD] = "THREAD",       [BY_HEAP] = "HEAP",
        [BY_PROCESS] = "PROCESS", [BY_COMPONENT] = "COMPONENT", [BY_PYTHON] = "PYTHON LINE",
    };

    return titles[by];
}

void group_add_columns(struct table *table, const struct groups *groups, bool with_pid)
{
    enum grouping by = groups->query.by;

    if (with_pid)
        process_add_columns(table, groups->analysis->recording);
    if (grouping_has_module(by))
        table_add_columns(table, ALIGN_LEFT, "MODULE", NULL);
    if (by != BY_MODULE)
        table_add_columns(table, ALIGN_LEFT, grouping_title(by), NULL);
}
