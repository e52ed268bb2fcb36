/* Forks while threads allocate. Each child frees one inherited block, leaks from two threads, and calls _exit. */
#include <stdatomic.h>

#include "scenario.h"

enum { BUSY_THREADS = 3, CHILDREN = 20, CHILD_THREADS = 2, CHILD_STATUS = 7, CHURN_PER_FORK = 20000 };

static atomic_int forks_begun;

/* The work is fixed, so that its count is known, and is handed out as each fork begins. */
static void *churn(void *unused)
{
    for (int round = 0; round < CHILDREN; round++) {
        while (forks_begun <= round)
            sched_yield();
        CHURN(CHURN_PER_FORK, 32); /* @churn */
    }
    return unused;
}

static void *leak_in_child(void *unused)
{
    LEAK(LEAKS, 88); /* @child */
    return unused;
}

static _Noreturn void be_child(void *inherited)
{
    pthread_t threads[CHILD_THREADS];

    free(inherited);
    start_threads(threads, CHILD_THREADS, leak_in_child, 0);
    join_threads(threads, CHILD_THREADS);
    _exit(CHILD_STATUS);
}

int main(void)
{
    pthread_t threads[BUSY_THREADS];
    void *block = NULL;

    REPEAT(LEAKS)
    block = keep(malloc(99)); /* @parent */
    start_threads(threads, BUSY_THREADS, churn, 0);
    while (forks_begun++ < CHILDREN) {
        sched_yield();
        pid_t child = fork();
        if (child == 0)
            be_child(block);
        CHECK(exit_code_of(child) == CHILD_STATUS);
    }
    join_threads(threads, BUSY_THREADS);
    return 0;
}
