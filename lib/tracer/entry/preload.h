/* Starting under LD_PRELOAD, as the environment directs.
 *
 * The tracer normally starts in its constructor. But only one library can be initialised first, so another library's
 * constructor may call an exported hook before that. Patches and Python's hooks exist only after the start. */
#pragma once

#include "tracer/modules/real_functions.h"
#include "tracer/session.h"

void preload_start_late(void);

/* An exported hook calls this before it records anything. Keeps errno. */
static inline void preload_ensure(void)
{
    if (UNLIKELY(!real.resolved || session_generation() == GENERATION_UNSTARTED))
        preload_start_late();
}
