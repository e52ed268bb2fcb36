#include "tracer/process/launch.h"

#include <limits.h>

#include "tracer/lifecycle/forks.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/transport/transport.h"

void launch_note(int32_t pid, struct launch_target target, enum wire_inheritance inheritance)
{
    static char program_path[PATH_MAX]; /* under the lock */
    KEEP_ERRNO;

    if (!target.path || !forks_ensure_session() || (!session.follows_children && pid != session.pid))
        return;
    struct wire_launch launch = {pid, inheritance};
    lock_take();
    size_t length = system_absolute_path(launch_target_find_path(target), program_path, sizeof program_path);
    record_note(WIRE_LAUNCH, &launch, sizeof launch, program_path, length);
    lock_release();
}

void launch_before_exec(struct launch_target target, enum wire_inheritance inheritance)
{
    if (!forks_ensure_session())
        return;
    if (system_pid() == session.pid)
        transport_flush_early(true);
    launch_note(system_pid(), target, inheritance);
}

void launch_after_failed_exec(void)
{
    KEEP_ERRNO;

    if (!forks_ensure_session())
        return;
    record_number(WIRE_LAUNCH_FAILED, (uint64_t)system_pid());
    if (system_pid() == session.pid)
        transport_flush_early(false);
}
