/* The threads of this process, as /proc shows them. The buffers are static, so one thread calls these at a time. */
#pragma once

#include "tracer/system/system.h"

enum task_state {
    TASK_GONE,   /* it has ended, or is an io_uring worker, which runs none of the program's code */
    TASK_ASLEEP, /* a signal would wake it */
    TASK_BUSY,
};

struct task {
    int32_t listed; /* its name in /proc */
    int32_t tid;
};

struct task_status {
    int32_t tid; /* 0 if it cannot be told */
    enum task_state state;
    uint64_t blocked; /* signals */
};

/* Where a thread sleeps. All zeros if it is running, or if that cannot be told. */
struct task_sleep {
    uintptr_t stack_pointer;
    uint64_t awaited; /* the signals that sigwait would hand to the program */
};

/* Whether the calling thread is the only one. Returns false if that cannot be told. */
bool tasks_is_alone(void);
/* Raises the limit on descriptors, since the program may have used them all. */
void tasks_make_room(void);
/* Returns false if the threads cannot be listed. */
bool tasks_visit(void (*visit)(struct task task, void *context), void *context);
struct task_status tasks_read_status(struct task task);
struct task_sleep tasks_read_sleep(struct task task);
uint64_t tasks_processor_ns(int32_t tid);
