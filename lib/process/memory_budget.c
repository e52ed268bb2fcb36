#include "process/memory_budget.h"

#include <sys/resource.h>

#include "base/constants.h"
#include "process/cgroup.h"
#include "process/proc.h"

static uint64_t find_room_in_machine(void)
{
    static const char label[] = "\nMemAvailable:";
    AUTO_FREE char *text = proc_read_file("/proc/meminfo", NULL);
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, DECIMAL) * KIB : UINT64_MAX;
}

static uint64_t find_room_in_cgroup(void)
{
    AUTO_FREE char *membership = proc_read(getpid(), "cgroup", NULL);
    AUTO_FREE char *mounts = proc_read(getpid(), "mountinfo", NULL);
    CLEANUP(cgroup_deinit) struct cgroup cgroup = cgroup_find(membership, mounts);

    return cgroup_find_room(&cgroup);
}

/* `usage_key` is the line of /proc/PID/status that the limit applies to. */
static uint64_t find_room_under_limit(int resource, const char *usage_key)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    uint64_t used = (uint64_t)proc_status_number(getpid(), usage_key) * KIB;
    return limit.rlim_cur - MIN(used, limit.rlim_cur);
}

uint64_t memory_budget_find(void)
{
    const uint64_t rooms[] = {find_room_in_machine(), find_room_in_cgroup(), find_room_under_limit(RLIMIT_AS, "VmSize"),
                              find_room_under_limit(RLIMIT_DATA, "VmData")};
    uint64_t least = UINT64_MAX;

    for (size_t index = 0; index < ARRAY_LENGTH(rooms); index++)
        least = MIN(least, rooms[index]);
    return least / 2;
}
