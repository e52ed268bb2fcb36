#include "client/snapshot/memory_guard.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/terminal.h"
#include "base/units.h"
#include "process/proc.h"

#define ADVICE "take the snapshot from outside that limit, such as from the container's host"

enum {
    LEAST_ROOM = 8 << 20,
    RESERVE_PART = 4, /* of the room at the start; the budget is half of that room */
    LARGEST_RESERVE = 64 << 20,
    FASTEST_GROWTH_PER_MS = 4 << 20,
    LONGEST_REST_MS = 100,
    EXIT_GAVE_UP = 2,
};

/* If memory runs out all the same, the kernel is to end the reader, and not the job that it reads. */
static void volunteer_for_oom_killer(void)
{
    AUTO_CLOSE int descriptor = proc_open(getpid(), O_WRONLY, "oom_score_adj");

    if (descriptor >= 0)
        dprintf(descriptor, "1000");
}

/* Only an exit gives the memory back at once. No file has been begun, and a process that is held goes on by itself. */
static void *watch(void *argument)
{
    const struct memory_guard *guard = argument;
    struct pollfd stop = {.fd = guard->stop_event, .events = POLLIN};

    for (uint64_t room; (room = cgroup_find_room(&guard->cgroup)) >= guard->reserve;)
        if (poll(&stop, 1, 1 + (int)MIN((room - guard->reserve) / FASTEST_GROWTH_PER_MS, LONGEST_REST_MS)) > 0)
            return NULL;
    terminal_print_line(
        stderr, "memtrack: gave up reading %d, since less than %s was left under the cgroup's memory limit; " ADVICE,
        guard->pid, size_format(guard->reserve).text);
    _exit(EXIT_GAVE_UP);
}

bool memory_guard_start(struct memory_guard *guard, int32_t pid, struct error *error)
{
    AUTO_FREE char *membership = proc_read(getpid(), "cgroup", NULL);
    AUTO_FREE char *mounts = proc_read(getpid(), "mountinfo", NULL);

    volunteer_for_oom_killer();
    *guard = (struct memory_guard){.cgroup = cgroup_find(membership, mounts), .pid = pid};
    uint64_t room = cgroup_find_room(&guard->cgroup);
    if (room == UINT64_MAX)
        return true;
    if (room < LEAST_ROOM)
        return error_set(error, "only %s is left under the cgroup's memory limit; " ADVICE, size_format(room).text);
    guard->reserve = MIN(room / RESERVE_PART, LARGEST_RESERVE);
    guard->stop_event = eventfd(0, EFD_CLOEXEC);
    guard->is_watching = guard->stop_event >= 0 && pthread_create(&guard->thread, NULL, watch, guard) == 0;
    if (!guard->is_watching)
        cleanup_close(&guard->stop_event);
    return true;
}

void memory_guard_stop(struct memory_guard *guard)
{
    if (guard->is_watching) {
        eventfd_write(guard->stop_event, 1);
        pthread_join(guard->thread, NULL);
        close(guard->stop_event);
    }
    cgroup_deinit(&guard->cgroup);
    *guard = (struct memory_guard){0};
}
