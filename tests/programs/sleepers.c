/* sleepers CALL...: a thread sleeps in each call, the main thread in the first, until the input has a byte or ends.
 * It fails if one wakes for any other reason. "nanosleep" sleeps again and again, and fails if a sleep is short. */
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>

#include "scenario.h"

enum { LONG_S = 600, NAP_NS = 300000000, NS_PER_S = 1000000000, MAX_THREADS = 16 };

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static bool is_over(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 1;
}

static void nap(void)
{
    while (!is_over()) {
        int64_t start = now_ns();

        CHECK(nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL) == 0);
        CHECK(now_ns() - start >= NAP_NS);
    }
}

static void wait_in_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);

    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    CHECK(epoll_wait(set, &event, 1, LONG_S * 1000) == 1);
}

/* The call has a mask of its own, and the thread's comes back afterwards. */
static void wait_with_mask(void)
{
    sigset_t during;
    sigset_t after;

    sigemptyset(&during);
    sigaddset(&during, SIGUSR1);
    CHECK(ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, NULL, &during) == 1);
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    CHECK(!sigismember(&after, SIGUSR1) && sigismember(&after, SIGUSR2));
}

static void *sleep_in(void *call)
{
    char byte = 0;
    fd_set input;

    FD_ZERO(&input);
    FD_SET(STDIN_FILENO, &input);
    if (is(call, "read"))
        CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    else if (is(call, "epoll_wait"))
        wait_in_epoll();
    else if (is(call, "poll"))
        CHECK(poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, LONG_S * 1000) == 1);
    else if (is(call, "select"))
        CHECK(select(1, &input, NULL, NULL, &(struct timeval){.tv_sec = LONG_S}) == 1);
    else if (is(call, "ppoll"))
        wait_with_mask();
    else
        nap();
    LEAK(LEAKS, 61); /* @leak */
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MAX_THREADS];
    sigset_t blocked;

    CHECK(count > 1 && count <= MAX_THREADS);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    for (int index = 2; index < count; index++)
        threads[index - 2] = start_thread(sleep_in, arguments[index], 0);
    say("done\n");
    sleep_in(arguments[1]);
    join_threads(threads, (size_t)count - 2);
    return 0;
}
