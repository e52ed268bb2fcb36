/* epochs: loads its data and waits for the test. Then it trains between two marks, leaking, and forks a child. */
#include "scenario.h"
#include "tracer/memtrack.h"

enum { BATCHES = 64, BATCH_SIZE = 16384, STEPS = 4000, SCRATCH_SIZE = 512, LEAK_SIZE = 1000, GAP_US = 30000 };

static void *batches[BATCHES];

static NOINLINE void load_data(void)
{
    for (size_t index = 0; index < BATCHES; index++)
        batches[index] = keep(malloc(BATCH_SIZE));
}

static NOINLINE void needle(void)
{
    CHURN(1, 8);
}

static NOINLINE void compute(void)
{
    CHURN(STEPS, SCRATCH_SIZE);
}

static NOINLINE void log_loss(void)
{
    LEAK(LEAKS, LEAK_SIZE); /* @leak */
}

static NOINLINE void write_log(void)
{
    needle();
    log_loss();
    stay_on_stack();
}

static NOINLINE void train(void)
{
    compute();
    write_log();
    for (size_t index = 0; index < BATCHES / 2; index++)
        free(batches[index]);
}

static NOINLINE void validate(void)
{
    LEAK(7, LEAK_SIZE);
}

/* Times are kept in milliseconds, so nothing else may happen in the same one. */
static void mark_apart(const char *name)
{
    usleep(GAP_US);
    memtrack_mark(name);
    usleep(GAP_US);
}

int main(void)
{
    load_data();
    wait_for_test();
    mark_apart("loaded");
    train();
    mark_apart("trained");
    pid_t child = fork();
    if (child == 0) {
        validate();
        exit(0);
    }
    return exit_code_of(child);
}
