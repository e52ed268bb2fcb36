#include "tracer/system/signals.h"

#include "tracer/cpu.h"
#include "tracer/system/installed_filters.h"

static const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |
                               SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);

bool signals_is_fault(int number)
{
    return faults & SIGNAL_BIT(number);
}

/* Stands for the previous mask when blocking failed. No real mask has SIGKILL in it. */
#define NOT_BLOCKED SIGNAL_BIT(SIGKILL)

static uint64_t block(uint64_t blocked)
{
    uint64_t previous = NOT_BLOCKED;

    filters_begin_calls();
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof blocked);
    return previous;
}

uint64_t signals_block(void)
{
    return block(~faults);
}

uint64_t signals_block_but_parking(void)
{
    return block(~(faults | SIGNAL_BIT(SIGNAL_PARK) | SIGNAL_BIT(SIGNAL_PARK_ON_SIGNAL_STACK)));
}

void signals_block_all(void)
{
    block(UINT64_MAX);
}

void signals_restore(uint64_t mask)
{
    /* This bypasses the check of filters: one that was added since the block is not yet in force for this thread. */
    if (mask != NOT_BLOCKED)
        system_call_with(SYS_rt_sigprocmask,
                         (const long[SYSTEM_CALL_ARGUMENTS]){SIG_SETMASK, (long)&mask, 0, sizeof mask});
    filters_end_calls();
}

#ifdef CPU_SIGNAL_RESTORER_CODE
__asm__(CPU_SIGNAL_RESTORER_CODE);
#endif

struct signal_action signals_make_action(signal_handler *handler, unsigned long flags)
{
    struct signal_action action = {handler, flags | SA_SIGINFO | SA_RESTART, UINTPTR_MAX, UINT64_MAX};

#ifdef CPU_SIGNAL_RESTORER_CODE
    action.flags |= CPU_SIGNAL_HAS_RESTORER;
    action.restorer = (uintptr_t)cpu_signal_restorer;
#endif
    return action;
}

bool signals_set_action(int number, const struct signal_action *action, struct signal_action *previous)
{
    return system_call(SYS_rt_sigaction, number, action, previous, sizeof action->mask) == 0;
}

bool signals_is_ignored(int number, const struct signal_action *action)
{
    if ((uintptr_t)action->handler == (uintptr_t)SIG_DFL)
        return number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
    return (uintptr_t)action->handler == (uintptr_t)SIG_IGN;
}
