#include "inject/x86_64/safe_stack.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "inject/x86_64/backtrace.h"
#include "inject/x86_64/stub.h"

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f /* Linux 5.13 */
#endif

enum { CONTENDED_LOCK = 2, MAX_NESTED_HANDLERS = 16 };

/* What a thread was doing when the stop or a signal came. */
enum activity {
    SLEEPING,       /* in a system call, and not for a lock */
    AT_SYSTEM_CALL, /* one had just ended */
    OTHER,
};

/* Programs let signals in, or wait for them, with these. They take no lock that the injector's calls need. */
static const char *const lockless_functions[] = {
    "kill",   "killpg",  "raise",     "pthread_kill", "sigqueue",   "sigprocmask", "pthread_sigmask",
    "select", "pselect", "poll",      "ppoll",        "epoll_wait", "epoll_pwait", "sigsuspend",
    "pause",  "usleep",  "nanosleep", "sleep",        "waitpid",    NULL,
};
/* This one writes, and so may sleep, with the lock of an arena. */
static const char *const locking_functions[] = {"malloc_stats", NULL};

struct function_search {
    const char *const *names;
    uint64_t address;
    bool is_found;
};

static void match_function(const struct code_symbol *symbol, void *context)
{
    struct function_search *search = context;

    if (search->address - symbol->address >= symbol->size)
        return;
    for (const char *const *name = search->names; *name; name++)
        search->is_found |= strcmp(symbol->name, *name) == 0;
}

/* `address` is in a module. */
static bool is_in_function(const struct target *target, uint64_t address, const char *const *names)
{
    const struct code_image *image = &target_module_at(target, address)->image;
    struct function_search search = {names, address - image->bias, false};

    code_image_visit_symbols(image, match_function, &search);
    return search.is_found;
}

static enum module_role role_at(const struct target *target, uint64_t address)
{
    const struct target_module *module = target_module_at(target, address);

    if (module && module->role == MODULE_PROGRAM_WITH_ALLOCATOR)
        return reach_contains(&target->allocator_code, address - module->image.bias) ? MODULE_ALLOCATOR
                                                                                     : MODULE_ORDINARY;
    return module ? module->role : MODULE_ORDINARY;
}

/* This is how glibc waits for a lock. The thread may hold another, and fork takes the allocator's one by one. */
static bool has_arguments_of_lock_wait(const struct user_regs_struct *registers)
{
    return (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT && (uint32_t)registers->rdx == CONTENDED_LOCK;
}

static enum activity activity_at_stop(const struct tracee *tracee)
{
    bool waits_for_lock = tracee->registers.orig_rax == SYS_futex && has_arguments_of_lock_wait(&tracee->registers);

    return tracee_was_asleep(tracee) && !waits_for_lock ? SLEEPING : OTHER;
}

/* A signal frame does not say whether there was a system call, but SYSCALL leaves its return address in RCX.
 * A call that will be made again has its number in RAX. A fork is made again without having slept. */
static enum activity activity_at_signal(const struct user_regs_struct *registers)
{
    if (registers->rcx == registers->rip + SYSCALL_SIZE) {
        bool waits_for_lock = registers->rax == SYS_futex && has_arguments_of_lock_wait(registers);

        return waits_for_lock || registers->rax == SYS_clone ? OTHER : SLEEPING;
    }
    if (registers->rcx != registers->rip || has_arguments_of_lock_wait(registers))
        return OTHER;
    return (long)registers->rax == -EINTR ? SLEEPING : AT_SYSTEM_CALL;
}

/* The first `count` frames are libc's, and the last of them is the function that the program called. A single frame at
 * a system call is only its wrapper. */
static bool libc_call_is_safe(const struct target *target, const struct backtrace *stack, size_t count,
                              enum activity activity)
{
    uint64_t called = stack->frames[count - 1];

    if (activity == SLEEPING)
        return count == 1 || !is_in_function(target, called, locking_functions);
    return (activity == AT_SYSTEM_CALL && count == 1) || is_in_function(target, called, lockless_functions);
}

/* Returns how many frames there are before libc's that started the thread. */
static size_t count_frames_after_start(const struct target *target, const struct backtrace *stack, size_t first)
{
    size_t end = stack->count;

    /* Beyond libc's frames, the main thread has the program's entry point. */
    if (end > first + 1 && role_at(target, stack->frames[end - 2]) == MODULE_LIBC)
        end--;
    while (end > first && role_at(target, stack->frames[end - 1]) == MODULE_LIBC)
        end--;
    return end;
}

static bool stack_is_safe(const struct target *target, const struct backtrace *stack, enum activity activity)
{
    size_t first = 0;

    /* Code outside all modules may be a trampoline of ours. */
    if (!target_module_at(target, stack->frames[0]))
        return false;
    while (first < stack->count && role_at(target, stack->frames[first]) == MODULE_LIBC)
        first++;
    size_t end = stack->is_in_handler ? stack->count : count_frames_after_start(target, stack, first);
    for (size_t index = first; index < end; index++)
        if (role_at(target, stack->frames[index]) != MODULE_ORDINARY)
            return false;
    return !first || libc_call_is_safe(target, stack, first, activity);
}

/* The kernel aborts a restartable sequence only if it finds the thread inside it, so that must happen first. */
static bool is_in_restartable_sequence(const struct tracee *tracee)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = {0};
    struct {
        uint64_t processor, sequence;
    } area;
    struct {
        uint64_t version_and_flags, start, size;
    } sequence;

    return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, (void *)sizeof configuration, &configuration) > 0 &&
           thread_read(tracee->tid, configuration.area, &area, sizeof area) &&
           thread_read(tracee->tid, area.sequence, &sequence, sizeof sequence) &&
           tracee->registers.rip - sequence.start < sequence.size;
}

bool thread_is_safe(const struct target *target, const struct tracee *tracee)
{
    static struct backtrace stack;
    struct user_regs_struct registers = tracee->registers;
    enum activity activity = activity_at_stop(tracee);

    if (tracee->signal || tracee->in_group_stop || registers.cs != USER_CODE_SEGMENT || !registers.fs_base)
        return false;
    /* A thread that waits for the rest of a transfer is judged by the call that began it. */
    if (stub_is_at(tracee->tid, registers.rip, stub_transferred) && !stub_pop_frame(tracee->tid, &registers))
        return false;
    /* A thread that runs will soon be somewhere better, and so is not worth a backtrace. */
    if (activity != SLEEPING &&
        (role_at(target, registers.rip) != MODULE_ORDINARY || is_in_restartable_sequence(tracee)))
        return false;
    for (int depth = 0; depth <= MAX_NESTED_HANDLERS; depth++) {
        backtrace_take(&stack, target, &registers);
        if (!stack_is_safe(target, &stack, activity))
            return false;
        if (!stack.is_in_handler)
            return true;
        registers = stack.interrupted;
        activity = activity_at_signal(&registers);
    }
    return false;
}
