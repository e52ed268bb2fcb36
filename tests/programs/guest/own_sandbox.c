/* own_sandbox KIND WAY [COMMAND...]: restricts itself, and then allocates enough to fill the tracer's buffer.
 *
 * KIND is strict, no-clock, or a filter: narrow and narrow-errno allow only what the program needs, roomy allows what
 * the tracer cannot do without too, and no-ptrace, no-sendmsg and no-sockets forbid one call; the second then forks.
 * WAY is prctl, seccomp, all-threads (with a thread that allocates meanwhile), or libc: its own function, as ctypes
 * finds it. It waits for the test first, and in the end runs COMMAND. With LINGER set, it waits again before that. */
#include <gnu/lib-names.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../scenario.h"

enum { STATUS = 3, ROUNDS = 300000, SIZE = 40, BEFORE = 61, AFTER = 62 };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), RETURN(action)
#define ALLOW(name) ON(SYS_##name, SECCOMP_RET_ALLOW)
#define OWN_CALLS                                                                                                 \
    LOAD(nr), ALLOW(write), ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mprotect), ALLOW(madvise), ALLOW(exit), \
        ALLOW(exit_group)
#define KILL SECCOMP_RET_KILL_PROCESS
#define PROGRAM(filter) ((struct sock_fprog){LENGTH(filter), filter})

static struct sock_filter narrow[] = {OWN_CALLS, RETURN(KILL)};
static struct sock_filter narrow_errno[] = {OWN_CALLS, RETURN(SECCOMP_RET_ERRNO | EPERM)};
static struct sock_filter no_ptrace[] = {LOAD(nr), ON(SYS_ptrace, KILL), RETURN(SECCOMP_RET_ALLOW)};
static struct sock_filter no_sockets[] = {LOAD(nr), ON(SYS_socket, KILL), RETURN(SECCOMP_RET_ALLOW)};
static struct sock_filter no_sendmsg[] = {LOAD(nr), ON(SYS_sendmsg, KILL), RETURN(SECCOMP_RET_ALLOW)};
static struct sock_filter roomy[] = {
    OWN_CALLS,
    ALLOW(rt_sigprocmask),
    ALLOW(getpid),
    ALLOW(gettid),
    ALLOW(restart_syscall),
    ALLOW(clock_gettime),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 1, 0),
    RETURN(KILL),
    LOAD(args[1]),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~FUTEX_PRIVATE_FLAG),
    ON(FUTEX_WAIT, SECCOMP_RET_ALLOW),
    ON(FUTEX_WAKE, SECCOMP_RET_ALLOW),
    RETURN(KILL),
};

static struct sock_fprog choose_filter(const char *kind)
{
    if (is(kind, "narrow"))
        return PROGRAM(narrow);
    if (is(kind, "narrow-errno"))
        return PROGRAM(narrow_errno);
    if (is(kind, "roomy"))
        return PROGRAM(roomy);
    if (is(kind, "no-sendmsg"))
        return PROGRAM(no_sendmsg);
    return is(kind, "no-ptrace") ? PROGRAM(no_ptrace) : PROGRAM(no_sockets);
}

static atomic_bool has_started;

static void *allocate_for_ever(void *unused)
{
    for (;;) {
        CHURN(1, SIZE);
        has_started = true;
    }
    return unused;
}

static void restrict_self(const char *kind, const char *way)
{
    void *library = is(way, "libc") ? open_plugin(LIBC_SO) : RTLD_DEFAULT;
    __typeof__(prctl) *control = dlsym(library, "prctl");
    __typeof__(syscall) *call = dlsym(library, "syscall");
    struct sock_fprog filter = choose_filter(kind);

    if (is(way, "all-threads"))
        for (start_thread(allocate_for_ever, NULL, 0); !has_started;)
            sched_yield();
    /* libseccomp asks like this what the kernel can do. */
    CHECK(call(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
    CHECK(call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1 && errno == EFAULT);
    CHECK(control(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    LEAK(LEAKS, BEFORE); /* @before */
    if (is(kind, "no-clock"))
        CHECK(control(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0);
    else if (is(kind, "strict"))
        CHECK(is(way, "prctl") ? !control(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0)
                               : !call(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, NULL));
    else if (is(way, "prctl") || is(way, "libc"))
        CHECK(control(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0);
    else
        CHECK(!call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, is(way, "seccomp") ? 0 : SECCOMP_FILTER_FLAG_TSYNC, &filter));
}

static void fork_child(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    CHECK(exit_code_of(child) == 0);
}

int main(int count, char **arguments)
{
    CHECK(count > 2);
    wait_for_test();
    restrict_self(arguments[1], arguments[2]);
    CHURN(ROUNDS, SIZE);
    LEAK(LEAKS, AFTER); /* @after */
    say("done\n");
    if (is(arguments[1], "no-sendmsg"))
        fork_child();
    if (is(arguments[1], "strict"))
        syscall(SYS_exit, STATUS);
    if (getenv("LINGER"))
        wait_for_test();
    if (count > 3)
        execvp(arguments[3], arguments + 3);
    return STATUS;
}
