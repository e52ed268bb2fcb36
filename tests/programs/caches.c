/* A server's caches over a second or so. All is freed just before the end. The argument is the number of steps. */
#include <sys/prctl.h>

#include "scenario.h"
#include "tracer/memtrack.h"

enum { MAX_STEPS = 1000, CAPACITY = 16, ENTRY = 1 << 16, STEP_US = 5000, WORKERS = 20, BUFFER = 3000 };

static void *by_shape[MAX_STEPS];
static void *bounded[CAPACITY];

static void *leave_buffer(void *unused)
{
    CHECK(prctl(PR_SET_NAME, "worker") == 0);
    keep(malloc(BUFFER)); /* @left-behind */
    return unused;
}

int main(int count, char **arguments)
{
    long steps = count > 1 ? strtol(arguments[1], NULL, 0) : 0;
    void *model = keep(malloc((size_t)ENTRY * MAX_STEPS)); /* @model */

    CHECK(steps <= MAX_STEPS);
    REPEAT(WORKERS) join_thread(start_thread(leave_buffer, NULL, 0));
    for (long step = 0; step < steps; step++) {
        if (step == steps / 4 || step == steps / 2)
            memtrack_mark(step == steps / 4 ? "quarter" : "half");
        by_shape[step] = malloc(ENTRY); /* @unbounded */
        void *evicted = bounded[step % CAPACITY];
        bounded[step % CAPACITY] = malloc(ENTRY); /* @bounded */
        free(evicted);
        CHURN(LEAKS, ENTRY); /* @scratch */
        usleep(STEP_US);
    }
    REPEAT(steps) free(by_shape[repetition]);
    REPEAT(CAPACITY) free(bounded[repetition]);
    free(model);
    return 0;
}
