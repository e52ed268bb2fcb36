/* The end of the process. From the moment when it would have ended, none of the program's code runs any more. */
#pragma once

#include <stdbool.h>

/* Call it in place of the real _exit, and then call that. It stops the other threads, says how the process ends, and
 * waits for the leak scan. */
void ending_exit(int status);

/* Has exit() come to ending_exit. Call it before any of the program's constructors. */
void ending_watch_exit(void);
/* libc's own calls of _exit now come to ending_exit, through a patch. */
void ending_note_patch(void);
