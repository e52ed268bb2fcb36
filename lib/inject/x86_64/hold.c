#include "inject/hold.h"

#include <pthread.h>
#include <sys/ptrace.h>

#include "inject/x86_64/world.h"

enum { RED_ZONE = 128 };

struct job {
    int32_t pid;
    hold_work *work;
    void *context;
    struct error *error;
    bool held;
};

static struct held_thread describe(const struct tracee *tracee)
{
    struct held_thread thread = {.tid = tracee->tid, .lowest_used = tracee->registers.rsp};
    struct user_fpregs_struct vectors = {0};

    _Static_assert(sizeof tracee->registers + sizeof vectors.xmm_space <= sizeof thread.registers, "they all fit");
    if (tracee->state != TRACEE_STOPPED)
        return thread;
    thread.self = tracee->registers.fs_base;
    thread.lowest_used -= RED_ZONE;
    ptrace(PTRACE_GETFPREGS, tracee->tid, NULL, &vectors);
    memcpy(mempcpy(thread.registers, &tracee->registers, sizeof tracee->registers), vectors.xmm_space,
           sizeof vectors.xmm_space);
    return thread;
}

/* When this thread ends, the kernel lets go of any that never stopped, or that was killed meanwhile. */
static void *carry_out(void *argument)
{
    struct job *job = argument;
    CLEANUP(world_deinit) struct world world = {.pid = job->pid};
    VECTOR(struct held_thread) threads = {0};

    if (!(job->held = world_stop(&world, job->error)))
        return NULL;
    VECTOR_EACH (tracee, &world.threads)
        if (tracee->state != TRACEE_GONE)
            *VECTOR_ADD(&threads) = describe(tracee);
    job->work(threads.items, threads.count, job->context);
    VECTOR_FREE(&threads);
    return NULL;
}

bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error)
{
    struct job job = {pid, work, context, error, false};
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, carry_out, &job);

    if (failure)
        return error_set(error, "memtrackd cannot start a thread: %s; raise its limits", strerror(failure));
    pthread_join(thread, NULL);
    return job.held;
}
