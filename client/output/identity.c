#include "client/output/identity.h"

#include "base/text.h"
#include "client/output/page.h"
#include "client/output/places.h"
#include "client/output/stack_text.h"

static void put_host_and_rank(struct records *records, const char *host, int32_t rank)
{
    records_put_text(records, host);
    records_put_optional(records, rank != STORE_UNKNOWN, (uint64_t)rank);
}

void identity_put_process(struct records *records, const struct process *process)
{

    records_put_optional(records, process->row.pid, (uint64_t)process->row.pid);
    records_put_optional(records, process->row.id, process->row.id);
    put_host_and_rank(records, process->row.host, process->row.rank);
}

void identity_add_process_columns(struct table *table, const struct recording *recording)
{
    if (recording->has_ranks)
        table_add_column(table, "RANK", ALIGN_RIGHT);
    if (recording->has_several_hosts)
        table_add_column(table, "HOST", ALIGN_LEFT);
    table_add_column(table, "PID", ALIGN_RIGHT);
}

void identity_put_process_cells(struct table *table, const struct recording *recording, const struct process *process)
{
    AUTO_FREE char *rank = process && process->row.rank != STORE_UNKNOWN ? text_format("%d", process->row.rank) : NULL;
    AUTO_FREE char *pid = process ? text_format("%d", process->row.pid) : NULL;

    if (recording->has_ranks)
        table_put(table, rank ? rank : "");
    if (recording->has_several_hosts)
        table_put(table, process && process->row.host ? process->row.host : "");
    table_put(table, pid ? pid : "");
}

void identity_add_keys(struct records *records, enum grouping by)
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

void identity_put_values(struct records *records, const struct groups *groups, const struct group *row)
{
    enum grouping by = groups->query.by;
    struct frame owner = analysis_owner_frame(groups->analysis, row->stack_id);

    records_put_optional(records, row->pid, (uint64_t)row->pid);
    records_put_optional(records, row->process, row->process ? row->process->row.id : 0);
    put_host_and_rank(records, row->host, row->rank);
    records_put_text(records, groups->totals.items[row->total].heap);
    if (by == BY_PROCESS && row->process)
        records_put_text(records, row->process->row.command);
    if (by == BY_THREAD && row->process) {
        records_put_count(records, (uint64_t)row->process->threads.items[row->thread - 1].tid);
        records_put_text(records, row->process->threads.items[row->thread - 1].name);
        records_put_flag(records, row->process->threads.items[row->thread - 1].ended_ms != STORE_UNKNOWN);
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

bool identity_needs_pids(const struct report *report, const struct group_query *query)
{
    return report_has_several_processes(report) && !query->processes_apart &&
           (grouping_has_line(query->by) || query->by == BY_THREAD);
}

char *identity_describe(const struct groups *groups, const struct group *row)
{
    struct analysis *analysis = groups->analysis;
    enum grouping by = groups->query.by;

    if (by == BY_HEAP)
        return text_copy(groups->totals.items[row->total].heap);
    if (by == BY_COMPONENT) {
        const char *component = analysis_component(analysis, row->stack_id);

        return text_copy(component ? component : "[no module]");
    }
    if (by == BY_PYTHON)
        return place_python(analysis_python_frame(analysis, row->stack_id));
    if (by == BY_PROCESS)
        return page_describe_process(row->process);
    if (by == BY_THREAD) {
        const struct thread_row *thread = &row->process->threads.items[row->thread - 1];

        return text_format("%d %s%s", thread->tid, thread->name, thread->ended_ms == STORE_UNKNOWN ? "" : " (ended)");
    }
    return place_describe(analysis, attribution_find_owner(analysis->attribution, row->stack_id).position,
                          grouping_has_line(by));
}

char *identity_name_heap(const struct recording *recording, const struct heap_total *total)
{
    return text_format("%s%s", total->heap, total->sample_bytes && !recording->estimated ? " (estimated)" : "");
}

void identity_put_heap(struct table *table, const struct groups *groups, const struct group *row)
{
    AUTO_FREE char *text = identity_name_heap(groups->analysis->recording, &groups->totals.items[row->total]);

    if (row->pool)
        text_append(&text, " for ", "%s", row->pool);
    table_put(table, text);
}

void identity_put_cells(struct table *table, const struct groups *groups, const struct group *row, bool with_pid)
{
    const char *module = analysis_owner_frame(groups->analysis, row->stack_id).module;
    AUTO_FREE char *description = identity_describe(groups, row);

    if (with_pid)
        identity_put_process_cells(table, groups->analysis->recording, row->process);
    if (grouping_has_module(groups->query.by))
        table_put(table, module ? module : "[no module]");
    if (groups->query.by != BY_MODULE)
        table_put(table, description);
}

const char *identity_title(enum grouping by)
{
    static const char *const titles[GROUPING_COUNT] = {
        [BY_MODULE] = "MODULE",   [BY_SITE] = "SITE",           [BY_FUNCTION] = "FUNCTION",
        [BY_STACK] = "STACK",     [BY_THREAD] = "THREAD",       [BY_HEAP] = "HEAP",
        [BY_PROCESS] = "PROCESS", [BY_COMPONENT] = "COMPONENT", [BY_PYTHON] = "PYTHON LINE",
    };

    return titles[by];
}

void identity_add_columns(struct table *table, const struct groups *groups, bool with_pid)
{
    enum grouping by = groups->query.by;

    if (with_pid)
        identity_add_process_columns(table, groups->analysis->recording);
    if (grouping_has_module(by))
        table_add_column(table, "MODULE", ALIGN_LEFT);
    if (by != BY_MODULE)
        table_add_column(table, identity_title(by), ALIGN_LEFT);
}

void identity_put_notes(struct table *table, const struct report *report, const struct groups *groups,
                        const struct group *row)
{
    if (groups->query.by == BY_STACK)
        stack_text_put(table, report, row->stack_id);
    else if (groups->query.by == BY_SITE)
        stack_text_put_python(table, report, row->stack_id);
    else if (groups->query.by == BY_PYTHON && attribution_is_inferred(groups->analysis->attribution, row->stack_id))
        table_put_note(table, "inferred: a worker thread allocated while this line was calling its library");
}
