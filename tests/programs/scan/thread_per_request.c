/* A server with a thread for each request, each of which leaks blocks. It serves before and after it waits for the
 * test, and prints the bytes that are resident in its stacks.
 *
 * Two things make other memory look like a stack in /proc/PID/maps. The unused end of an arena's full heap looks like a
 * guard below the next heap. And before Linux 6.7 a stack is merged with the blocks that were mapped just above it. */
#include "../pacing.h"

enum {
    REQUESTS = 8,
    TENSORS = 256,
    TENSOR_SIZE = 100 * KIB,
    FILLED = 16 * KIB,
    STACK_SIZE = 8 * MIB,
    USED_STACK = 256 * KIB
};

static pthread_attr_t last_stack;

static void *serve(void *unused)
{
    char frame[USED_STACK];

    fill(frame, sizeof frame);
    REPEAT(TENSORS) fill(malloc(TENSOR_SIZE), FILLED);
    CHECK(pthread_getattr_np(pthread_self(), &last_stack) == 0);
    return unused;
}

/* libc keeps the one stack, and uses it for each thread. */
static void serve_requests(void)
{
    REPEAT(REQUESTS) join_thread(start_thread(serve, NULL, STACK_SIZE));
}

static size_t count_resident(const pthread_attr_t *attributes)
{
    size_t page_size = (size_t)getpagesize();
    size_t resident = 0;
    size_t size = 0;
    char *start = NULL;

    CHECK(pthread_attr_getstack(attributes, (void **)&start, &size) == 0);
    for (size_t offset = 0; offset < size; offset += page_size) {
        unsigned char state = 0;

        if (mincore(start + offset, page_size, &state) == 0 && state & 1)
            resident += page_size;
    }
    return resident;
}

int main(void)
{
    pthread_attr_t main_stack;

    REPEAT(REQUESTS) fill(malloc(MIB), MIB);
    serve_requests();
    wait_for_test();
    serve_requests();
    hold_steady();
    CHECK(pthread_getattr_np(pthread_self(), &main_stack) == 0);
    printf("%zu\n", count_resident(&main_stack) + count_resident(&last_stack));
    return 0;
}
