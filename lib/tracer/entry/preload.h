/* Starting under LD_PRELOAD, as the environment directs. */
#pragma once

/* Only one library can be initialised first, so another's constructor may allocate before the tracer's has run. */
void preload_start_late(void);
