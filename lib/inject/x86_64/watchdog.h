/* A process that holds threads with ptrace keeps them frozen for as long as it is stopped or stuck itself. So it has
 * two timers, which the kernel runs regardless: the first sends it SIGCONT and the second SIGKILL. Its death lets every
 * thread go. Only for a process that does nothing else. */
#pragma once

#include "base/error.h"

enum { WATCHDOG_WAKE_MS = 1000, WATCHDOG_KILL_MS = 4000 };

bool watchdog_create(struct error *error);
/* Starts the timers, or starts them over. */
void watchdog_feed(void);
/* Stops them until the next feeding. */
void watchdog_pause(void);
