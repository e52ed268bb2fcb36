/* in_handler CAUSE: a puppet that takes its orders inside a signal handler, as the workers of PostgreSQL 15 do.
 * CAUSE is what the signal interrupts. */
#include <malloc.h>
#include <signal.h>
#include <sys/select.h>

#include "../puppet.h"

enum { ALARM_US = 20000, ALTERNATE_STACK_SIZE = 1 << 16 };

static void serve(int number)
{
    struct order order;

    (void)number;
    while (take_order(&order))
        LEAK(LEAKS, 64); /* @leak */
    _exit(PUPPET_STATUS);
}

static void raise_another(int number)
{
    (void)number;
    raise(SIGALRM);
    stay_on_stack();
}

/* malloc_stats writes while it holds an arena's lock. */
static ssize_t raise_in_allocator(void *unused, const char *text, size_t size)
{
    (void)unused;
    (void)text;
    raise(SIGALRM);
    return (ssize_t)size;
}

static void wait_for_alarm(const char *cause)
{
    int ends[2];
    char line[2];

    CHECK(pipe(ends) == 0);
    FILE *silent = fdopen(ends[0], "r");
    ualarm(ALARM_US, 0);
    if (is(cause, "select"))
        select(0, NULL, NULL, NULL, NULL);
    else if (is(cause, "fgets"))
        CHECK(fgets(line, sizeof line, silent));
    for (;;)
        stay_on_stack();
}

int main(int count, char **arguments)
{
    const char *cause = arguments[count - 1];
    sigset_t alarm;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = serve, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
    signal(SIGUSR1, raise_another);
    if (is(cause, "kill")) {
        kill(getpid(), SIGALRM);
    } else if (is(cause, "sigprocmask")) {
        sigprocmask(SIG_BLOCK, &alarm, NULL);
        raise(SIGALRM);
        sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    } else if (is(cause, "handler-and-other-stack")) {
        sigaltstack(&(stack_t){.ss_sp = map_pages(ALTERNATE_STACK_SIZE), .ss_size = ALTERNATE_STACK_SIZE}, NULL);
        raise(SIGUSR1);
    } else if (is(cause, "allocator")) {
        stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = raise_in_allocator});
        setbuf(stderr, NULL);
        malloc_stats();
    } else {
        wait_for_alarm(cause);
    }
    return CHECK_FAILED;
}
