#include "tracer/system/signals.h"

#include "tracer/system/installed_filters.h"

static const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |
                               SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS);

bool signals_is_fault(int number)
{
    return faults & SIGNAL_BIT(number);
}

/* No real mask has this signal in it. */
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
    /* A filter that has come since is not in force for this thread yet. */
    if (mask != NOT_BLOCKED)
        system_call_with(SYS_rt_sigprocmask,
                         (const long[SYSTEM_CALL_ARGUMENTS]){SIG_SETMASK, (long)&mask, 0, sizeof mask});
    filters_end_calls();
}

#ifdef __x86_64__

/* Here the kernel has no code of its own for a handler to return to. */
HIDDEN void signals_return(void);
__asm__(".pushsection .text\n"
        "    .globl signals_return\n"
        "    .hidden signals_return\n"
        "    .type signals_return, @function\n"
        "signals_return:\n"
        "    mov $15, %rax\n" /* rt_sigreturn */
        "    syscall\n"
        "    .size signals_return, . - signals_return\n"
        ".popsection\n");

struct signal_action signals_make_action(signal_handler *handler, unsigned long flags)
{
    enum { HAS_RESTORER = 0x04000000 };

    return (struct signal_action){handler, flags | SA_SIGINFO | SA_RESTART | HAS_RESTORER, (uintptr_t)signals_return,
                                  UINT64_MAX};
}

#else

struct signal_action signals_make_action(signal_handler *handler, unsigned long flags)
{
    return (struct signal_action){handler, flags | SA_SIGINFO | SA_RESTART, UINTPTR_MAX, UINT64_MAX};
}

#endif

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
