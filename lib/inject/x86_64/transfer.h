/* A stop makes a system call that has done part of its work return that part: a large write to a pipe, for one. Many
 * programs take that for an error, or do not notice. So the thread is sent to the stub, which asks for the rest and
 * returns the total. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* The thread has stopped with these registers, at the end of a call that returned a count. If the call would have gone
 * on, they become those of a thread that has just made the call for the rest, and this returns true.
 * The caller sets that call's result. */
bool transfer_continue(int32_t tid, struct user_regs_struct *registers);
