/* Threads free their blocks as they end: in a thread_local's destructor, and in every round of a key's. */
#include <climits>

#include "scenario.h"

namespace
{

constexpr size_t THREADS = 50;

struct Buffer {
    void *block = nullptr; // NOLINT(misc-non-private-member-variables-in-classes)

    ~Buffer()
    {
        free(block);
    }
};

pthread_key_t key;
thread_local Buffer buffer;
thread_local int rounds;

void renew(void *block)
{
    free(block);
    if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, malloc(83)); /* @renewed */
}

void *work(void *)
{
    buffer.block = malloc(81);            /* @thread-local */
    pthread_setspecific(key, malloc(82)); /* @key */
    return nullptr;
}

} // namespace

int main()
{
    pthread_t threads[THREADS];

    pthread_key_create(&key, renew);
    start_threads(threads, THREADS, work, 0);
    join_threads(threads, THREADS);
    return 0;
}
