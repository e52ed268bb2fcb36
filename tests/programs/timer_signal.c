/* timer_signal plain|signal-stack: a timer's handler maps and unmaps, at any instruction of a thread that churns.
 * Prints how many blocks the thread allocated. */
#include <signal.h>
#include <time.h>

#include "scenario.h"

enum { TICKS = 2000, DELAY_NS = 50000, MAPPING_SIZE = 12345, SIGNAL_STACK_SIZE = 1 << 17 };

static volatile sig_atomic_t ticks;
static timer_t timer;

static void on_tick(int number)
{
    void *pages = mmap(NULL, MAPPING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @tick */

    (void)number;
    munmap(pages, MAPPING_SIZE);
    ticks++;
}

/* The timer is set again from here, so that the loop goes on however slow the handler is. */
static NOINLINE long churn(void)
{
    long blocks = 0;

    for (sig_atomic_t tick = 0; tick < TICKS; tick++) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = DELAY_NS}, NULL);
        for (; ticks == tick; blocks++)
            free(keep(malloc(1001))); /* @churn */
    }
    return blocks;
}

int main(int count, char **arguments)
{
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_ONSTACK};
    char signal_stack[SIGNAL_STACK_SIZE]; /* above the frames that it interrupts */

    CHECK(count == 2);
    if (is(arguments[1], "signal-stack"))
        CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) == 0);
    CHECK(sigaction(SIGALRM, &action, NULL) == 0 && timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    printf("%ld\n", churn());
    return 0;
}
