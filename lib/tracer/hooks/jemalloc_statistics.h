/* Samples jemalloc's own statistics, if jemalloc serves malloc and the tracer was preloaded. */
#pragma once

#include "tracer/call.h"

/* Called with the lock held, once the modules are known. */
void jemalloc_statistics_start(void);
/* Call this after a call of malloc or free has ended. The program could call jemalloc there, so the tracer can too. */
void jemalloc_statistics_record_if_due(const struct call *call);
