#include "inject/preflight.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>

#include "inject/access.h"
#include "process/proc.h"
#include "process/program.h"
#include "wire/seccomp_filter.h"

static bool check_debugger(int32_t pid, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    proc_list_threads(pid, &threads);
    VECTOR_EACH (tid, &threads) {
        int32_t debugger = (int32_t)proc_status_number(*tid, "TracerPid");
        AUTO_FREE char *name = debugger ? proc_thread_name(debugger, debugger) : NULL;

        if (name && strcmp(name, HOLDER_NAME) == 0 && debugger != getpid())
            return error_set(error, "another snapshot or scan is holding it; try again when that has finished");
        if (debugger && debugger != getpid())
            return error_set(error, "it is already being debugged or traced by pid %d (%s); detach that first",
                             debugger, name ? name : "unknown");
    }
    return true;
}

bool preflight_explain_denial(int32_t pid, struct error *error)
{
    return check_debugger(pid, error) &&
           access_explain_denial(pid, "attach", "start the program with 'memtrackd run' instead", error);
}

static bool check_state(int32_t pid, struct error *error)
{
    if (!access_check_process(pid, error) || !check_debugger(pid, error))
        return false;
    return proc_state(pid) != 'T' || error_set(error, "it is stopped; let it run with 'kill -CONT %d' first", pid);
}

static bool check_protections(int32_t pid, struct error *error)
{
    AUTO_FREE char *features = proc_status(pid, "x86_Thread_features"); /* other CPUs have no such line */

    if (proc_status_number(pid, "Seccomp") == SECCOMP_MODE_STRICT)
        return error_set(error, "it is in strict seccomp mode, where the tracer's first system call would kill it; "
                                "run it without its sandbox");
    return !features || !strstr(features, "shstk") ||
           error_set(error, "it uses a shadow stack, which forbids borrowing a thread; start it with "
                            "GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK");
}

bool preflight_check(int32_t pid, struct error *error)
{
    AUTO_FREE char *program_path = text_format("/proc/%d/exe", pid);

    if (!check_state(pid, error))
        return false;
    AUTO_CLOSE int memory = proc_open(pid, O_RDWR, "mem");
    if (memory < 0 && errno != ESRCH && proc_status_number(pid, "VmSize"))
        return preflight_explain_denial(pid, error);
    const char *obstacle = program_loading_obstacle(program_path);
    return obstacle ? error_set(error, "%s", obstacle) : check_protections(pid, error);
}

static bool has_only_our_filters(int32_t tid)
{
    return proc_status_number(getpid(), "Seccomp") == SECCOMP_MODE_FILTER &&
           proc_status_number(tid, "Seccomp_filters") <= proc_status_number(getpid(), "Seccomp_filters");
}

bool preflight_check_seccomp(int32_t tid, struct error *error)
{
    if (proc_status_number(tid, "Seccomp") != SECCOMP_MODE_FILTER)
        return true;
    AUTO_FREE struct sock_filter *filter = memory_allocate(BPF_MAXINSNS, sizeof *filter);
    for (uintptr_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, (void *)index, filter);

        if (length < 0)
            return errno == ENOENT || has_only_our_filters(tid) ||
                   error_set(error, "it has a seccomp filter, which might kill it for a system call of the tracer's; "
                                    "attach as root so that the filter can be checked, or pass --trust-seccomp");
        const char *fatal = filter_find_fatal_call(&(struct sock_fprog){(unsigned short)length, filter});
        if (fatal)
            return error_set(error,
                             "its seccomp filter would kill it for calling %s, which the tracer needs; allow that "
                             "call, or run it without its sandbox",
                             fatal);
    }
}
