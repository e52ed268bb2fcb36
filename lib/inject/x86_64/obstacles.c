#include "inject/x86_64/obstacles.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>

#include "process/proc.h"
#include "process/program.h"
#include "process/watch.h"

enum { YAMA_DESCENDANTS = 1, YAMA_NOBODY = 3 };

static long read_ptrace_scope(void)
{
    AUTO_CLOSE int descriptor = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    char digit = '0';

    return read(descriptor, &digit, 1) == 1 ? digit - '0' : 0;
}

static bool check_debugger(int32_t pid, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    proc_list_threads(pid, &threads);
    VECTOR_EACH (tid, &threads) {
        int32_t debugger = (int32_t)proc_status_number(*tid, "TracerPid");
        AUTO_FREE char *name = debugger ? proc_thread_name(debugger, debugger) : NULL;

        if (debugger && debugger != getpid())
            return error_set(error, "it is already being debugged or traced by pid %d (%s); detach that first",
                             debugger, name ? name : "unknown");
    }
    return true;
}

bool obstacles_explain_denial(int32_t pid, struct error *error)
{
    long owner = proc_status_number(pid, "Uid");
    long scope = read_ptrace_scope();

    if (!check_debugger(pid, error))
        return false;
    if (scope == YAMA_NOBODY)
        return error_set(error, "no permission: kernel.yama.ptrace_scope is 3, which forbids ptrace until the next "
                                "boot; start the program with 'memtrackd run' instead");
    if (geteuid() == 0)
        return error_set(error, "no permission to use ptrace; in a container, add the capability with "
                                "--cap-add=SYS_PTRACE, or attach from the host");
    if (owner != (long)geteuid())
        return error_set(error, "no permission: it belongs to user %ld; attach as that user, or with sudo", owner);
    if (scope >= YAMA_DESCENDANTS)
        return error_set(error,
                         "no permission: kernel.yama.ptrace_scope is %ld; attach with sudo, or run 'sudo sysctl "
                         "kernel.yama.ptrace_scope=0'",
                         scope);
    return error_set(error, "no permission: it has changed its credentials or forbids ptrace; attach with sudo");
}

static bool check_state(int32_t pid, struct error *error)
{
    AUTO_FREE char *state = proc_status(pid, "State");
    long leader = proc_status_number(pid, "Tgid");

    if (!state)
        return error_set(error, "there is no such process; find its pid with ps");
    if (leader != pid)
        return error_set(error, "it is a thread of process %ld; name that instead", leader);
    if (process_has_ended(pid))
        return error_set(error, "it is a zombie: it has ended, and its parent has yet to wait for it; start it again");
    if (!check_debugger(pid, error))
        return false;
    return *state != 'T' || error_set(error, "it is stopped; let it run with 'kill -CONT %d' first", pid);
}

static bool check_protections(int32_t pid, struct error *error)
{
    AUTO_FREE char *features = proc_status(pid, "x86_Thread_features");

    if (proc_status_number(pid, "Seccomp") == SECCOMP_MODE_STRICT)
        return error_set(error, "it is in strict seccomp mode, where the tracer's first system call would kill it; "
                                "run it without its sandbox");
    return !features || !strstr(features, "shstk") ||
           error_set(error, "it uses a shadow stack, which forbids borrowing a thread; start it with "
                            "GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK");
}

bool obstacles_check(int32_t pid, struct error *error)
{
    AUTO_FREE char *memory_path = text_format("/proc/%d/mem", pid);
    AUTO_FREE char *program_path = text_format("/proc/%d/exe", pid);

    if (!check_state(pid, error))
        return false;
    if (proc_status_number(pid, "Kthread"))
        return error_set(error, "it is a kernel thread; name a program instead");
    AUTO_CLOSE int memory = open(memory_path, O_RDWR | O_CLOEXEC);
    if (memory < 0 && errno != ESRCH && proc_status_number(pid, "VmSize"))
        return obstacles_explain_denial(pid, error);
    const char *obstacle = program_loading_obstacle(program_path);
    return obstacle ? error_set(error, "%s", obstacle) : check_protections(pid, error);
}
