#include "tracer/process/watched_call.h"

#include "tracer/process/inheritance.h"
#include "tracer/process/launch.h"
#include "tracer/process/memory_lock.h"
#include "tracer/process/process_exit.h"
#include "tracer/process/sandbox_entry.h"

long watched_call_forward(const struct watched_call *call)
{
    long (*function)(long, ...) = call->function;
    const long *values = call->arguments;

    if (call->takes_number)
        return function(call->number, values[0], values[1], values[2], values[3], values[4], values[5]);
    return function(values[0], values[1], values[2], values[3], values[4], values[5]);
}

static struct launch_target find_target(const struct watched_call *call)
{
    const long *arguments = call->arguments;

    if (call->number == WATCHED_FEXECVE)
        return (struct launch_target){.folder = (int)arguments[0], .path = ""};
    if (call->number == SYS_execveat)
        return (struct launch_target){.folder = (int)arguments[0], .path = (const char *)arguments[1]};
    return (struct launch_target){AT_FDCWD, (const char *)arguments[0], call->number == WATCHED_EXECVPE};
}

static bool is_wild(uintptr_t pointer)
{
    return pointer && !system_may_be_readable(pointer & ~(sizeof(uint64_t) - 1));
}

static long run_exec(const struct watched_call *call)
{
    struct watched_call changed = *call;
    long *place = &changed.arguments[call->number == SYS_execveat ? 3 : 2];

    if (is_wild((uintptr_t)find_target(call).path) || is_wild((uintptr_t)*place))
        return watched_call_forward(call);
    struct inheritance inheritance = inheritance_decide(find_target(call), (char *const *)*place);

    *place = (long)INHERITED_ENVIRONMENT(inheritance);
    launch_before_exec(find_target(call), inheritance.kind);
    long result = watched_call_forward(&changed);
    launch_after_failed_exec();
    return result;
}

long watched_call_run(const struct watched_call *call)
{
    switch (call->number) {
    case SYS_prctl:
        return sandbox_run_prctl(call);
    case SYS_seccomp:
        return sandbox_run_seccomp(call);
    case SYS_mlockall:
        return memory_lock_all(call);
    case SYS_exit_group:
        process_exit_begin((int)call->arguments[0]);
        return watched_call_forward(call);
    default:
        return run_exec(call);
    }
}
