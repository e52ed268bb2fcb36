/* stack_use: prints how many bytes of a signal stack a handler uses that allocates, beyond one that does nothing.
 *
 * It is a new thread's first allocation and a new site, and the stack has a signal frame, so the tracer takes each of
 * its slow ways. The handler then fills the thread's buffer, and maps memory through malloc. */
#include <signal.h>

#include "../scenario.h"

enum { STACK_SIZE = 1 << 16, PAINT = 0xa5, ROUNDS = 100000, SMALL = 24, LARGE = 1 << 20 };

static void allocate_or_not(int number)
{
    if (number == SIGUSR2)
        return;
    CHURN(ROUNDS, SMALL); /* @handler */
    free(keep(realloc(keep(malloc(LARGE)), 2L * LARGE)));
}

static size_t measure(int number)
{
    unsigned char *stack = (unsigned char *)map_pages(STACK_SIZE);
    size_t untouched = 0;

    memset(stack, PAINT, STACK_SIZE);
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_SIZE}, NULL) == 0);
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = allocate_or_not, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(number);
    while (stack[untouched] == PAINT)
        untouched++;
    return STACK_SIZE - untouched;
}

static void *compare(void *unused)
{
    size_t idle = measure(SIGUSR2);

    printf("%zu\n", measure(SIGUSR1) - idle);
    return unused;
}

int main(void)
{
    join_thread(start_thread(compare, NULL, 0));
    return 0;
}
