/* A stack of the tracer's own for its deepest work, since a hook may be called on a small one, as in a signal handler.
 */
#pragma once

#include "tracer/system/system.h"

/* Called with the lock held: there is one such stack, and no signal may come while a thread is off its signal stack.
 * Calls do not nest. */
HIDDEN void own_stack_run(void (*work)(void *context), void *context);
