/* What one process image has told the daemon about itself, apart from its blocks. The decoder fills this in, and the
 * later stages read it. All of it belongs to the image's thread. */
#pragma once

#include "daemon/traced/segments.h"
#include "daemon/traced/stack_resolver.h"
#include "daemon/traced/threads.h"
#include "daemon/traced/warnings.h"
#include "inject/hold.h"

/* What the image has announced on its way out. */
struct announced_end {
    int32_t exit_code;         /* STORE_UNKNOWN until it calls exit */
    char *exec_path;           /* of an exec that it began and that has not failed, or NULL */
    const char *exec_obstacle; /* why that program cannot be traced, or NULL */
    int64_t exec_ms;
    uint64_t teardown_request;          /* not 0 while CPython waits to tear down */
    uint64_t scan_request;              /* not 0 while it waits to be scanned for leaks */
    VECTOR(struct held_thread) threads; /* which it has stopped for that scan */
};

struct process_flags {
    bool is_attached; /* memtrack attached to it, or to an ancestor */
    bool is_checked;  /* the user asked for --check */
    bool has_detached;
    bool was_told_to_detach; /* as opposed to stepping aside by itself */
    bool has_python;
    bool has_forked;
    bool has_paused;          /* so it may have blocks that were never recorded */
    bool has_unpatched_calls; /* some function of an allocator could not be hooked */
    bool must_not_be_stopped; /* its seccomp filter might kill it for resuming a system call */
};

struct traced_process {
    struct process_row row;         /* it owns its command */
    int32_t own_pid;                /* the pid as the process sees it, which differs in another PID namespace */
    const struct credentials *user; /* as whom the files that it names are opened; NULL for the daemon's own user */
    uint64_t tracer_memory;         /* see WIRE_OWN_MEMORY */
    struct process_flags flags;
    struct announced_end end;
    struct threads threads;
    struct modules modules;
    struct stack_resolver stacks;
    struct segments segments;
    struct warnings warnings;
};

/* The parts add their rows to `rows`. */
void traced_process_init(struct traced_process *process, struct process_row row, struct stack_table *stack_table,
                         struct batch *rows);
void traced_process_deinit(struct traced_process *process);

/* Whether the tids in its records name its threads in the daemon's /proc too. */
static inline bool traced_process_shares_pids(const struct traced_process *process)
{
    return process->own_pid == process->row.pid;
}

/* Whether the tracer puts red zones around malloc's blocks. */
static inline bool traced_process_has_guards(const struct traced_process *process)
{
    return process->flags.is_checked && !process->flags.is_attached && !process->modules.allocator_binary_id;
}
