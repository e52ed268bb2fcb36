/* The end of the process, and the scan at exit. From the moment when the process would have ended without the tracer,
 * none of the program's code runs. */
#pragma once

/* Call this just before the real _exit. It stops the other threads, records the exit code, and waits for the scan. */
void process_exit_begin(int status);

/* Registers an exit handler that leads to process_exit_begin. Call this before any of the program's constructors. */
void process_exit_watch(void);
