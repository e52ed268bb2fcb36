/* old_thread PLUGIN...: a thread that is older than the plugins allocates, and then runs each. */
#include "scenario.h"

enum { MAX_PLUGINS = 64 };

static void *plugins[MAX_PLUGINS + 1];
static pthread_barrier_t barrier;

static void *outlive_loading(void *unused)
{
    CHURN(1, 8);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    LEAK(LEAKS, 72); /* @leak */
    for (void **plugin = plugins; *plugin; plugin++)
        run_plugin(*plugin);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(outlive_loading, NULL, 0);
    pthread_barrier_wait(&barrier);
    for (int index = 1; index < count && index <= MAX_PLUGINS; index++)
        plugins[index - 1] = open_plugin(arguments[index]);
    pthread_barrier_wait(&barrier);
    join_thread(thread);
    return 0;
}
