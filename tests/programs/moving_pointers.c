/* moving_pointers MODE: loses some blocks, keeps others in unusual ways, and then moves its pointers about for ever. No
 * other block is ever lost. */
#include <sys/epoll.h>

#include "scenario.h"

enum { LOST = 2000, LOST_SIZE = 1000, SLOTS = 200000, SLOT_SIZE = 40, KEPT_SIZE = 3 << 20, ALIGNMENT = 64 };

static void **slots;
char *volatile aligned;
static __thread void *volatile of_thread;

static size_t any_slot(uint64_t *state)
{
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*state >> 33) % SLOTS;
}

static void *filled(size_t size)
{
    return keep(memset(keep(malloc(size)), 0, size));
}

static void *swap(void *unused)
{
    for (uint64_t state = 1;;) {
        size_t first = any_slot(&state);
        size_t second = any_slot(&state);
        void *moved = slots[first];

        slots[first] = slots[second];
        slots[second] = keep(moved);
    }
    return unused;
}

static void *replace(void *unused)
{
    for (uint64_t state = 1;;) {
        size_t slot = any_slot(&state);

        free(slots[slot]);
        slots[slot] = keep(malloc(SLOT_SIZE + any_slot(&state) % 200));
    }
    return unused;
}

static void *move_array(void *unused)
{
    for (;;) {
        void **old = slots;

        slots = memcpy(keep(malloc(SLOTS * sizeof *slots)), old, SLOTS * sizeof *slots);
        free(keep(memset(old, 0, SLOTS * sizeof *slots)));
    }
    return unused;
}

static void *make_temporaries(void *unused)
{
    for (;;) {
        void *volatile block = malloc(100000);

        free(block);
        block = NULL;
    }
    return unused;
}

static void *keep_in_thread(void *barrier)
{
    void *volatile local = filled(KEPT_SIZE);

    of_thread = filled(KEPT_SIZE);
    pthread_barrier_wait(barrier);
    while (local)
        pause();
    return NULL;
}

static OPAQUE void lose_and_keep(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = filled(KEPT_SIZE)}};
    int ends[2];

    CHECK(pipe(ends) == 0 && epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event) == 0);
    explicit_bzero(&event, sizeof event);
    aligned = (char *)filled(KEPT_SIZE) + ALIGNMENT;
    for (size_t pair = 0; pair < LOST / 2; pair++) {
        char **vector = filled(LOST_SIZE);

        vector[0] = filled(LOST_SIZE);
        vector[1] = vector[0] + LOST_SIZE - 1;
        keep(vector);
    }
    slots = filled(SLOTS * sizeof *slots);
    for (size_t slot = 0; slot < SLOTS; slot++)
        slots[slot] = filled(SLOT_SIZE);
}

static OPAQUE void wipe_stack(void)
{
    char frames[1 << 14];

    explicit_bzero(frames, sizeof frames);
}

int main(int count, char **arguments)
{
    pthread_barrier_t barrier;

    CHECK(count == 2);
    lose_and_keep();
    wipe_stack();
    pthread_barrier_init(&barrier, NULL, 2);
    start_thread(keep_in_thread, &barrier, 0);
    pthread_barrier_wait(&barrier);
    if (is(arguments[1], "swap"))
        start_thread(swap, NULL, 0);
    if (is(arguments[1], "replace"))
        start_thread(replace, NULL, 0);
    if (is(arguments[1], "move"))
        start_thread(move_array, NULL, 0);
    if (is(arguments[1], "temporaries"))
        start_thread(make_temporaries, NULL, 0);
    wait_for_test();
    return 0;
}
