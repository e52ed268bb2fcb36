/* A thread may hold a lock of the allocator, the loader or libc whenever one of their frames is on its stack. There are
 * two exceptions: libc's frames that started the thread, and those of a system call in which it sleeps. */
#include "inject/x86_64/safe_moment.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "inject/x86_64/backtrace.h"
#include "inject/x86_64/obstacles.h"
#include "process/proc.h"

enum { STOP_PATIENCE_MS = 200, CONTENDED_LOCK = 2, USER_CODE_SEGMENT = 0x33 };

/* This is how glibc waits for a lock. The thread may hold another, and fork takes the allocator's one by one. */
static bool waits_for_lock(const struct user_regs_struct *registers)
{
    return registers->orig_rax == SYS_futex && (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT &&
           (uint32_t)registers->rdx == CONTENDED_LOCK;
}

static enum module_role role_at(const struct target *target, uint64_t address)
{
    const struct target_module *module = target_module_at(target, address);

    if (module && module->role == MODULE_PROGRAM_WITH_ALLOCATOR)
        return reach_contains(&target->allocator_code, address - module->image.bias) ? MODULE_ALLOCATOR
                                                                                     : MODULE_ORDINARY;
    return module ? module->role : MODULE_ORDINARY;
}

static bool stack_is_safe(const struct target *target, const struct backtrace *stack)
{
    size_t first = 0;
    size_t end = stack->count;

    while (first < end && role_at(target, stack->frames[first]) == MODULE_LIBC)
        first++;
    /* Beyond libc's frames, the main thread has the program's entry point. */
    if (end > first + 1 && role_at(target, stack->frames[end - 2]) == MODULE_LIBC)
        end--;
    while (end > first && role_at(target, stack->frames[end - 1]) == MODULE_LIBC)
        end--;
    for (size_t index = first; index < end; index++)
        if (role_at(target, stack->frames[index]) != MODULE_ORDINARY)
            return false;
    return true;
}

static bool is_safe(const struct target *target, const struct tracee *tracee)
{
    static struct backtrace stack;
    const struct user_regs_struct *registers = &tracee->registers;
    enum module_role role = role_at(target, registers->rip);
    bool sleeps = tracee_was_asleep(tracee) && !waits_for_lock(registers);

    /* Code outside all modules may be a trampoline of ours. */
    if (tracee->signal || tracee->in_group_stop || registers->cs != USER_CODE_SEGMENT || !registers->fs_base ||
        !target_module_at(target, registers->rip) || (role != MODULE_ORDINARY && !(role == MODULE_LIBC && sleeps)))
        return false;
    backtrace_take(&stack, target, tracee);
    return stack_is_safe(target, &stack);
}

/* A thread that was too slow to stop is still seized. */
static void release_stragglers(struct tracee *stragglers, size_t count)
{
    for (size_t index = 0; index < count; index++)
        tracee_release(&stragglers[index]);
}

/* A thread in uninterruptible sleep would not stop, and one that has ended cannot. */
static bool can_stop(int32_t tid)
{
    AUTO_FREE char *state = proc_status(tid, "State");

    return state && (*state == 'R' || *state == 'S');
}

enum moment safe_moment_find(const struct target *target, struct tracee *tracee, struct error *error)
{
    static VECTOR(struct tracee) stragglers;
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};

    release_stragglers(stragglers.items, stragglers.count);
    proc_list_threads(target->pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (!can_stop(*tid))
            continue;
        if (!tracee_seize(tracee, *tid)) {
            if (errno != EPERM || !can_stop(*tid) || proc_status_number(*tid, "TracerPid") == getpid())
                continue;
            obstacles_explain_denial(target->pid, error);
            return MOMENT_NEVER;
        }
        enum tracee_state state = tracee_wait(tracee, deadline_in_ms(STOP_PATIENCE_MS));
        if (state == TRACEE_STOPPED && is_safe(target, tracee))
            return MOMENT_FOUND;
        tracee_release(tracee);
        if (tracee->state == TRACEE_RUNNING)
            *VECTOR_ADD(&stragglers) = *tracee;
    }
    if (!obstacles_check(target->pid, error))
        return MOMENT_NEVER;
    error_set(error, "there was no safe moment: every thread stayed inside the allocator, the loader or libc, or "
                     "could not be stopped; try again when it is doing something else");
    return MOMENT_NOT_YET;
}
