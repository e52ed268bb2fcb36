#include "inject/safe_point.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "inject/backtrace.h"
#include "inject/stub.h"
#include "process/proc.h"

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f /* Linux 5.13 */
#endif

enum { CONTENDED_LOCK = 2, MAX_NESTED_HANDLERS = 16 };

/* What a thread was doing when the stop or a signal came. */
enum activity {
    SLEEPING,       /* in a system call, and not for a lock */
    AT_SYSTEM_CALL, /* a system call had just ended */
    OTHER,
};

/* Signal handlers often run inside these, which unblock or await signals. They take no lock that our calls need. */
static const char *const lockless_functions[] = {
    "kill",   "killpg",  "raise",     "pthread_kill", "sigqueue",   "sigprocmask", "pthread_sigmask",
    "select", "pselect", "poll",      "ppoll",        "epoll_wait", "epoll_pwait", "sigsuspend",
    "pause",  "usleep",  "nanosleep", "sleep",        "waitpid",    NULL,
};
/* malloc_stats writes, and so may sleep, while it holds an arena's lock. */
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

/* `address` must be in a module. */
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

    if (!module || module->role != MODULE_PROGRAM_WITH_ALLOCATOR)
        return module ? module->role : MODULE_ORDINARY;
    bool is_allocator = reachable_code_contains(&target->allocator_code, address - module->image.bias);
    return is_allocator ? MODULE_ALLOCATOR : MODULE_ORDINARY;
}

/* This is how glibc waits for a lock. Such a thread may hold another, as fork takes the allocator's one by one. */
static bool has_arguments_of_lock_wait(const struct system_call *call)
{
    return (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && (uint32_t)call->arguments[2] == CONTENDED_LOCK;
}

static enum activity activity_at_stop(const struct tracee *tracee)
{
    struct system_call call = registers_get_system_call(&tracee->registers);
    bool waits_for_lock = call.number == SYS_futex && has_arguments_of_lock_wait(&call);

    return tracee_was_asleep(tracee) && !waits_for_lock ? SLEEPING : OTHER;
}

/* A call that will be restarted was asleep, except for a fork, which is restarted without having slept. */
static enum activity activity_at_signal(const cpu_registers *registers)
{
    struct system_call call;
    enum interrupted_call state = registers_find_interrupted_call(registers, &call);

    if (state == INTERRUPTED_CALL_RESTARTS) {
        bool waits_for_lock = call.number == SYS_futex && has_arguments_of_lock_wait(&call);

        return waits_for_lock || call.number == SYS_clone ? OTHER : SLEEPING;
    }
    if (state == INTERRUPTED_NO_CALL || has_arguments_of_lock_wait(&call))
        return OTHER;
    return call.result == -EINTR ? SLEEPING : AT_SYSTEM_CALL;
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

/* Returns how many frames are left without the outermost ones, with which libc started the thread. */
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

/* The kernel aborts a restartable sequence only if it finds the thread inside it, so such a thread cannot be used. */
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
           proc_read_memory(tracee->tid, configuration.area, &area, sizeof area) &&
           proc_read_memory(tracee->tid, area.sequence, &sequence, sizeof sequence) &&
           registers_get(&tracee->registers, REGISTER_PC) - sequence.start < sequence.size;
}

bool thread_is_at_safe_point(const struct target *target, const struct tracee *tracee)
{
    static struct backtrace stack;
    cpu_registers registers = tracee->registers;
    enum activity activity = activity_at_stop(tracee);

    if (tracee->signal || tracee->in_group_stop || !registers_are_native(&registers) ||
        !registers_get(&registers, REGISTER_THREAD_POINTER))
        return false;
    /* A thread that waits for the rest of a transfer is judged by the call that began it. */
    if (stub_is_at(tracee->tid, registers_get(&registers, REGISTER_PC), stub_transferred) &&
        !stub_pop_frame(tracee->tid, &registers))
        return false;
    /* A thread that is running inside libc or the allocator will soon have left, and is not worth a backtrace now. */
    if (activity != SLEEPING && (role_at(target, registers_get(&registers, REGISTER_PC)) != MODULE_ORDINARY ||
                                 is_in_restartable_sequence(tracee)))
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
