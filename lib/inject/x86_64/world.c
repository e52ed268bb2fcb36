#include "inject/x86_64/world.h"

#include "inject/x86_64/obstacles.h"
#include "process/proc.h"

enum { POLL_MS = 2, STOP_TIMEOUT_MS = 1000 };

void world_deinit(struct world *world)
{
    VECTOR_EACH (thread, &world->threads)
        tracee_release(thread);
    VECTOR_FREE(&world->threads);
    map_deinit(&world->seen);
}

/* The last two fields of this file are its stack pointer, and where it would go on. */
static bool is_held_elsewhere(const struct world *world, struct tracee *thread)
{
    AUTO_FREE char *state = proc_status(thread->tid, "State");
    AUTO_FREE char *call = state && *state == 'D' ? proc_read(thread->tid, "syscall", NULL) : NULL;
    char *last = call ? strrchr(call, ' ') : NULL;

    if (!last)
        return !state || *state == 'Z';
    *last = '\0';
    const char *before = strrchr(call, ' ');
    thread->registers.rsp = before ? strtoull(before, NULL, 0) : 0;
    return !world->may_stay || world->may_stay(world, strtoull(last + 1, NULL, 0));
}

static bool await_stop(const struct world *world, struct tracee *thread, uint64_t deadline_ns)
{
    while (tracee_wait(thread, deadline_in_ms(POLL_MS)) == TRACEE_RUNNING && !is_held_elsewhere(world, thread))
        if (deadline_has_passed(deadline_ns))
            return false;
    return true;
}

static bool seize_new_threads(struct world *world, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};
    struct tracee thread;

    proc_list_threads(world->pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (*tid == world->spared || map_get(&world->seen, (uint32_t)*tid))
            continue;
        map_put(&world->seen, (uint32_t)*tid, 1);
        if (tracee_seize(&thread, *tid))
            *VECTOR_ADD(&world->threads) = thread;
        else if (!is_held_elsewhere(world, &thread) && proc_status_number(*tid, "VmSize"))
            return obstacles_explain_denial(world->pid, error);
    }
    return true;
}

/* A thread may start another until it has stopped, so this goes on until a look finds none that is new. */
bool world_stop(struct world *world, struct error *error)
{
    uint64_t deadline_ns = deadline_in_ms(STOP_TIMEOUT_MS);

    for (size_t known = SIZE_MAX, stopped = 0; known != world->seen.count;) {
        known = world->seen.count;
        if (!seize_new_threads(world, error))
            return false;
        for (; stopped < world->threads.count; stopped++)
            if (!await_stop(world, &world->threads.items[stopped], deadline_ns))
                return error_set(error, "its thread %d would not stop; try again", world->threads.items[stopped].tid);
    }
    return true;
}
