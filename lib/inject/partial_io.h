/* A ptrace stop makes a system call that has done part of its work, such as a large write to a pipe, return that part.
 * Many programs take the short count for an error, or do not notice it. So the thread is sent to the stub, which asks
 * for the rest and returns the total. */
#pragma once

#include "inject/registers.h"

/* The thread has stopped with `registers`, at the end of a call that returned a count. If the call would have gone on,
 * this changes them as if the thread had just made the call for the rest, and returns true. The caller then sets that
 * call's result, so that the kernel restarts it. */
bool partial_io_continue(int32_t tid, cpu_registers *registers);
