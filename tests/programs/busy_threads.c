/* busy_threads [PLUGIN]: every thread calls the allocator without a pause, and checks its blocks, until SIGTERM.
 * With PLUGIN, one also starts threads, forks and loads. It prints how many SIGRTMIN it got. */
#include <signal.h>
#include <stdatomic.h>

#include "scenario.h"

enum { THREADS = 2, SLOTS = 64, LARGEST = 5000 };

static atomic_bool stopping;
static atomic_int signals;

static void on_signal(int number)
{
    if (number == SIGTERM)
        stopping = true;
    else
        signals++;
}

static void shuffle(size_t **blocks, size_t round)
{
    size_t **slot = &blocks[round % SLOTS];
    size_t size = sizeof **slot + round * 37 % LARGEST;

    CHECK(!*slot || **slot == round - SLOTS);
    if (round % 3) {
        free(*slot);
        *slot = malloc(size);
    } else {
        *slot = realloc(*slot, size);
    }
    CHECK(*slot);
    **slot = round;
}

static void *work(void *unused)
{
    size_t *blocks[SLOTS] = {0};

    for (size_t round = 0; !stopping; round++)
        shuffle(blocks, round);
    LEAK(LEAKS, LARGEST * 2); /* @leak */
    return unused;
}

static void *churn(void *unused)
{
    CHURN(LEAKS, 24);
    return unused;
}

static void *stir(void *plugin_path)
{
    while (!stopping) {
        join_thread(start_thread(churn, NULL, 0));
        CHECK(dlclose(open_plugin(plugin_path)) == 0);
        pid_t child = fork();
        if (child == 0)
            _exit(churn(NULL) != NULL);
        CHECK(exit_code_of(child) == 0);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];

    signal(SIGTERM, on_signal);
    signal(SIGRTMIN, on_signal);
    threads[0] = start_thread(work, NULL, 0);
    threads[1] = start_thread(count > 1 ? stir : work, arguments[1], 0);
    say("done\n");
    work(NULL);
    join_threads(threads, THREADS);
    printf("%d signals\n", signals);
    return 0;
}
