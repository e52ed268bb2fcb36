/* Leaks blocks of 1001, 1002, 1003... bytes, beside a thread that churns, until standard input ends. */
#include <poll.h>
#include <stdatomic.h>

#include "scenario.h"

enum { FIRST_SIZE = 1001, STEP_MS = 10, CALLS_PER_STEP = 200, STATUS = 5 };

static atomic_bool is_over;

static void *churn(void *unused)
{
    for (; !is_over; usleep(STEP_MS * 1000))
        CHURN(CALLS_PER_STEP, 16);
    return unused;
}

int main(void)
{
    pthread_t thread = start_thread(churn, NULL, 0);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    say("started\n");
    for (size_t size = FIRST_SIZE; poll(&input, 1, STEP_MS) == 0; size++)
        CHECK(keep(malloc(size)));
    is_over = true;
    join_thread(thread);
    say("finished\n");
    return STATUS;
}
