/* starved memory|descriptors: uses up one of them, and then allocates, in an old thread and in a forked child too. */
#include <malloc.h>
#include <sys/resource.h>

#include "scenario.h"

enum { DESCRIPTORS = 64, MORE_THAN_A_BUFFER = 100000 };

static pthread_barrier_t barrier;

static void *allocate_late(void *unused)
{
    pthread_barrier_wait(&barrier);
    LEAK(LEAKS, 93); /* @thread */
    return unused;
}

/* The heap keeps some room, but nothing more can be mapped. */
static void use_up_memory(void)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = 0;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    for (int attempt = 0; attempt < LEAKS; attempt++)
        CHECK(!keep(malloc(1 << 24)) && errno == ENOMEM); /* @failing */
}

static void use_up_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}) == 0);
    while (dup(STDIN_FILENO) >= 0)
        ;
    CHECK(errno == EMFILE);
}

int main(int count, char **arguments)
{
    CHECK(count == 2 && mallopt(M_ARENA_MAX, 1));
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(allocate_late, NULL, 0);
    if (is(arguments[1], "memory"))
        use_up_memory();
    else
        use_up_descriptors();
    pthread_barrier_wait(&barrier);
    join_thread(thread);
    CHURN(MORE_THAN_A_BUFFER, 16); /* @churn */
    pid_t child = fork();
    if (child == 0) {
        LEAK(LEAKS, 94); /* @child */
        _exit(0);
    }
    CHECK(exit_code_of(child) == 0);
    say("finished\n");
    return 0;
}
