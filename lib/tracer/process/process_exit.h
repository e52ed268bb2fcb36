/* The end of the process. From the moment when it would have ended, none of the program's code runs any more. */
#pragma once

#include <stdbool.h>

/* Call it in place of the real _exit, and then call that. It stops the other threads, says how the process ends, and
 * waits for the leak scan. */
void process_exit_begin(int status);

/* Has exit() come to process_exit_begin. Call it before any of the program's constructors. */
void process_exit_watch(void);
