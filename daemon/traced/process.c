#include "daemon/traced/process.h"

void traced_process_init(struct traced_process *process, struct process_row row, struct stack_table *stack_table,
                         struct batch *rows)
{
    *process = (struct traced_process){
        .row = row,
        .own_pid = row.pid,
        .end.exit_code = STORE_UNKNOWN,
        .threads = {.process_id = row.id, .rows = rows},
        .modules = {.stack_table = stack_table, .rows = rows},
        .warnings = {.process_id = row.id, .rows = rows},
    };
    process->row.command = text_copy("");
    stack_resolver_init(&process->stacks, &process->modules);
}

void traced_process_deinit(struct traced_process *process)
{
    free((char *)process->row.command);
    free(process->end.exec_path);
    VECTOR_FREE(&process->end.threads);
    threads_deinit(&process->threads);
    modules_deinit(&process->modules);
    stack_resolver_deinit(&process->stacks);
    segments_deinit(&process->segments);
    warnings_deinit(&process->warnings);
}
