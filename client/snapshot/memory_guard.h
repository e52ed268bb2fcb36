/* Keeps the reader from pushing a job over the limit of the cgroup that they share.
 *
 * A snapshot's budget is an estimate, and the job may grow during the read. Volunteering for the OOM killer is not
 * enough, since with memory.oom.group, as in Kubernetes, it ends all processes of the cgroup. So a thread watches the
 * room that is left, and ends the reader, with a message, before it is gone. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "process/cgroup.h"

/* All zeros is a guard that has not been started. */
struct memory_guard {
    struct cgroup cgroup;
    int32_t pid;
    uint64_t reserve; /* the room at which the reader gives up */
    pthread_t thread;
    int stop_event;
    bool is_watching;
};

/* Fails if there is too little room to begin reading process `pid`. It needs memory_guard_stop even then, and the guard
 * must not be moved. */
bool memory_guard_start(struct memory_guard *guard, int32_t pid, struct error *error);
void memory_guard_stop(struct memory_guard *guard);
