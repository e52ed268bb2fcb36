/* Threads take turns at a job that needs 12 MiB for a moment, and each keeps a result. With an argument, one thread
 * does a job of 240 MiB. */
#include <semaphore.h>

#include "pacing.h"

enum { THREADS = 8, BUFFERS = 384, LONE_BUFFERS = 20 * BUFFERS, BUFFER_SIZE = 32 * KIB };

static sem_t job_done;
static pthread_barrier_t all_done;
static size_t buffer_count = BUFFERS;
static void *results[THREADS][LONE_BUFFERS / BUFFERS];

static void *work(void *number)
{
    void *buffers[LONE_BUFFERS];

    for (size_t index = 0; index < buffer_count; index++) {
        buffers[index] = fill(malloc(BUFFER_SIZE), BUFFER_SIZE);
        if ((index + 1) % BUFFERS == 0)
            results[(size_t)number][index / BUFFERS] = fill(malloc(BUFFER_SIZE), BUFFER_SIZE);
    }
    for (size_t index = 0; index < buffer_count; index++)
        free(buffers[index]);
    sem_post(&job_done);
    pthread_barrier_wait(&all_done);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    unsigned thread_count = count > 1 ? 1 : THREADS;

    (void)arguments;
    buffer_count = count > 1 ? LONE_BUFFERS : BUFFERS;
    sem_init(&job_done, 0, 0);
    pthread_barrier_init(&all_done, NULL, thread_count + 1);
    for (size_t index = 0; index < thread_count; index++) {
        threads[index] = start_thread(work, (void *)index, 0);
        CHECK(sem_wait(&job_done) == 0);
    }
    hold_steady();
    print_rss();
    pthread_barrier_wait(&all_done);
    join_threads(threads, thread_count);
    keep(results);
    return 0;
}
