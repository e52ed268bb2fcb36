/* address_space THREADS: has that many threads allocate while all are alive, does the same in a forked child, and
 * prints the size of its address space in KiB. */
#include <malloc.h>

#include "../scenario.h"

enum { MOST_THREADS = 2000, STACK_SIZE = 1 << 16, LINE_SIZE = 256 };

static pthread_barrier_t barrier;

static void *allocate(void *unused)
{
    LEAK(LEAKS, 95); /* @thread */
    pthread_barrier_wait(&barrier);
    return unused;
}

static void run_threads(unsigned count)
{
    static pthread_t threads[MOST_THREADS];

    pthread_barrier_init(&barrier, NULL, count + 1);
    for (unsigned index = 0; index < count; index++)
        threads[index] = start_thread(allocate, NULL, STACK_SIZE);
    pthread_barrier_wait(&barrier);
    for (unsigned index = 0; index < count; index++)
        join_thread(threads[index]);
    pthread_barrier_destroy(&barrier);
}

static void print_size(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[LINE_SIZE];

    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmSize:", strlen("VmSize:")) == 0)
            printf("%lu\n", strtoul(line + strlen("VmSize:"), NULL, 10));
    fclose(status);
}

int main(int count, char **arguments)
{
    CHECK(count == 2 && mallopt(M_ARENA_MAX, 1));
    unsigned threads = (unsigned)strtoul(arguments[1], NULL, 10);
    CHECK(threads <= MOST_THREADS);
    run_threads(threads);
    pid_t child = fork();
    if (child == 0) {
        run_threads(threads);
        _exit(0);
    }
    CHECK(exit_code_of(child) == 0);
    print_size();
    return 0;
}
