/* Gives the allocations of a library's worker threads the lines of Python that were calling that library.
 *
 * Nothing records a call or its return, so both are inferred. A thread is taken to be in a call of the libraries that
 * its latest allocations or waits went through, until it allocates under another line of Python, is seen to sleep or to
 * wake, or it and the workers have long been quiet. A worker's stack that goes through one of those libraries is copied
 * beneath the call's Python frames and a marker. Where the evidence is not clear, the stack is left as it is. */
#pragma once

#include "daemon/traced/stack_resolver.h"

enum { RECENT_STACKS = 8 };

/* The latest stacks of a thread that runs Python. They are looked into only when a worker allocates. */
struct recent_stacks {
    uint32_t stack_ids[RECENT_STACKS]; /* a circular buffer */
    uint32_t count;
    int32_t tid;
    int64_t ms;
    bool runs_only_python; /* it is the main thread, or the interpreter started it */
    bool has_call;         /* it has an entry in `calls` */
};

/* Start with `resolver`, and zeros. */
struct worker_calls {
    struct stack_resolver *resolver;
    VECTOR(struct recent_stacks) threads; /* by thread number */
    VECTOR(struct python_call) calls;     /* of the threads that were lately active */
    VECTOR(struct known_stack) stacks;
    struct map stack_numbers; /* by stack id: an index there, plus one */
    struct map common_lines;  /* by two stack ids: what stack_table_find_common_line gave, plus one */
    struct map grafts;        /* stack ids, by those of the Python frames and of the worker's stack */
    uint64_t added_nodes;
    int64_t dropped_ms; /* when ended calls were last dropped */
};

/* One allocation, mapping or wait. */
struct worker_event {
    uint32_t stack_id;
    uint32_t thread;
    int32_t tid;
    bool is_main_thread;
    int64_t ms;
};

uint32_t worker_calls_attribute_slowly(struct worker_calls *calls, struct worker_event event);

static inline void recent_stacks_add(struct recent_stacks *recent, struct worker_event event)
{
    recent->stack_ids[recent->count++ % RECENT_STACKS] = event.stack_id;
    recent->ms = event.ms;
}

/* Returns the stack to record. Call it for every allocation of a process that runs Python, in the order of time. */
static inline uint32_t worker_calls_attribute(struct worker_calls *calls, struct worker_event event)
{
    struct recent_stacks *recent = event.thread < calls->threads.count ? &calls->threads.items[event.thread] : NULL;

    if (!recent || recent->tid != event.tid || !recent->runs_only_python || !recent->has_call)
        return worker_calls_attribute_slowly(calls, event);
    recent_stacks_add(recent, event);
    return event.stack_id;
}

/* Asks the kernel whether the threads whose lines the workers are getting have left their calls. */
void worker_calls_look_at_callers(struct worker_calls *calls, int32_t pid);
void worker_calls_deinit(struct worker_calls *calls);
