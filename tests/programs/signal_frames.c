/* Allocates in signal handlers: on the thread's stack, on a signal stack, nested, and after a fault at a function's
 * first instruction, whose address is not a return address. */
#include <setjmp.h>
#include <signal.h>

#include "stack_shapes.h"

enum { SIGNAL_STACK_SIZE = 1 << 17 };

static size_t size_in_handler;
static sigjmp_buf recovery;

static void handle(int number)
{
    allocate(size_in_handler);
    if (number == SIGILL || number == SIGTRAP)
        siglongjmp(recovery, 1);
}

static NOINLINE void interrupt(int number, size_t size)
{
    size_in_handler = size;
    CHECK(raise(number) == 0);
}

static void handle_and_nest(int number)
{
    (void)number;
    interrupt(SIGUSR1, 1003);
    stay_on_stack();
}

static NOINLINE void trap(void)
{
    __builtin_trap();
}

static NOINLINE void survive_trap(void)
{
    size_in_handler = 1004;
    if (!sigsetjmp(recovery, true))
        trap();
}

static void install(int number, void (*handler)(int), int flags)
{
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

int main(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_pages(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE}, NULL) == 0);
    install(SIGUSR1, handle, 0);
    install(SIGUSR2, handle, SA_ONSTACK);
    install(SIGURG, handle_and_nest, SA_ONSTACK);
    install(SIGILL, handle, 0);
    install(SIGTRAP, handle, 0);
    REPEAT(ROUNDS)
    {
        interrupt(SIGUSR1, 1001);
        interrupt(SIGUSR2, 1002);
        interrupt(SIGURG, 0);
        survive_trap();
        allocate(1005);
    }
    return 0;
}
