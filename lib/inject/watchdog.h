/* A process that stops threads with ptrace keeps them frozen for as long as it is stopped or stuck itself. So it sets
 * two timers, which the kernel runs regardless: the first sends it SIGCONT, and the second SIGKILL, which releases
 * every thread. Use this only in a process that has no other job. */
#pragma once

#include "base/error.h"

bool watchdog_create(struct error *error);
/* Starts the timers, or starts them over. */
void watchdog_feed(void);
/* Stops the timers until the next watchdog_feed. */
void watchdog_pause(void);
