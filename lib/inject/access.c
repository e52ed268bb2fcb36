#include "inject/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "process/proc.h"
#include "process/watch.h"

enum { YAMA_DESCENDANTS = 1, YAMA_NOBODY = 3 };

static bool is_kernel_thread(int32_t pid)
{
    enum { FLAGS_FIELD = 9, PF_KTHREAD = 0x200000 };
    AUTO_FREE char *line = proc_read(pid, "stat", NULL);
    const char *flags = proc_stat_field(line, FLAGS_FIELD);

    return flags && strtoul(flags, NULL, DECIMAL) & PF_KTHREAD;
}

bool access_check_process(int32_t pid, struct error *error)
{
    long leader = proc_status_number(pid, "Tgid");

    if (!leader)
        return error_set(error, "there is no such process; find its pid with ps");
    if (leader != pid)
        return error_set(error, "it is a thread of process %ld; name that instead", leader);
    if (process_has_ended(pid))
        return error_set(error, "it is a zombie: it has ended, and its parent has yet to wait for it; start it again");
    return !is_kernel_thread(pid) || error_set(error, "it is a kernel thread; name a program instead");
}

bool access_explain_denial(int32_t pid, const char *action, const char *last_resort, struct error *error)
{
    long owner = proc_status_number(pid, "Uid");
    AUTO_FREE char *scope_text = proc_read_file("/proc/sys/kernel/yama/ptrace_scope", NULL);
    long scope = scope_text ? strtol(scope_text, NULL, DECIMAL) : 0;

    if (scope == YAMA_NOBODY)
        return error_set(error,
                         "no permission: kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot; %s",
                         last_resort);
    if (geteuid() == 0)
        return error_set(error,
                         "no permission to use ptrace; in a container, add the capability with "
                         "--cap-add=SYS_PTRACE, or %s from the host",
                         action);
    if (owner != (long)geteuid())
        return error_set(error, "no permission: it belongs to user %ld; %s as that user, or with sudo", owner, action);
    if (scope >= YAMA_DESCENDANTS)
        return error_set(error,
                         "no permission: kernel.yama.ptrace_scope is %ld; %s with sudo, or run 'sudo sysctl "
                         "kernel.yama.ptrace_scope=0'",
                         scope, action);
    return error_set(error, "no permission: it has changed its credentials or forbids ptrace; %s with sudo", action);
}

int access_lock(int32_t pid, int timeout_ms)
{
    enum { PAUSE_MS = 2 };
    int folder = proc_open(pid, O_RDONLY | O_DIRECTORY, ".");
    int64_t deadline_ms = clock_ms(CLOCK_MONOTONIC) + timeout_ms;

    while (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && clock_ms(CLOCK_MONOTONIC) < deadline_ms)
        usleep(PAUSE_MS * US_PER_MS);
    return folder;
}
