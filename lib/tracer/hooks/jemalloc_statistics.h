/* Asking jemalloc for its own figures, if it serves malloc in a program that we started. */
#pragma once

#include "tracer/call.h"

/* Called with the lock held, once the modules are known. */
void jemalloc_statistics_start(void);
/* Goes after a call of malloc or free has ended, where the program could as well have made another. */
void jemalloc_statistics_record_if_due(const struct call *call);
