#include "inject/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "base/constants.h"

enum { WAKE_MS = 1000, KILL_MS = 4000 };

static timer_t wake_timer;
static timer_t kill_timer;

static bool create_timer(timer_t *timer, int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};

    return timer_create(CLOCK_MONOTONIC, &event, timer) == 0;
}

static void set_timer(timer_t timer, long ms)
{
    struct itimerspec setting = {.it_value = {ms / MS_PER_SECOND, ms % MS_PER_SECOND * NS_PER_MS}};

    timer_settime(timer, 0, &setting, NULL);
}

bool watchdog_create(struct error *error)
{
    return (create_timer(&wake_timer, SIGCONT) && create_timer(&kill_timer, SIGKILL)) ||
           error_set(error, "memtrack cannot create a timer: %s; raise 'ulimit -i'", strerror(errno));
}

void watchdog_feed(void)
{
    set_timer(wake_timer, WAKE_MS);
    set_timer(kill_timer, KILL_MS);
}

void watchdog_pause(void)
{
    set_timer(wake_timer, 0);
    set_timer(kill_timer, 0);
}
