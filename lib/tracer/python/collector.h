/* Tells the frees that CPython's cycle collector makes from those that the program makes itself.
 *
 * The interpreter has a flag that is set during a collection, but does not say which thread runs it. Other threads go
 * on meanwhile in native code, and in Python too when a destructor lets go of the GIL, as that of a tensor does. If the
 * GIL has not changed hands since the flag was last seen clear, its holder began the collection, and only that thread's
 * frees count. Otherwise, and in a free-threaded build, those of every Python thread do. */
#pragma once

/* Call this for each allocation of a thread that has a PyThreadState, so that the flag is seen between collections even
 * in a program that frees nothing then. */
void python_collector_watch(void);
