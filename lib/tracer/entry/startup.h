/* Starting to record a process image, after a preload or an attach has put its settings in `session`. */
#pragma once

#include "tracer/session.h"

/* Prepares what must exist before the first session. `libunwind` is a descriptor or -1, and is always closed. */
bool startup_set_up(int libunwind);
/* Begins a session and announces the loaded modules. `patches` are those that an injector has already written. */
bool startup_begin(enum wire_origin origin, const struct wire_patch *patches, size_t patch_count);
/* Takes the place of both steps for a process that runs untraced, and tells the daemon why. */
void startup_decline(const char *reason);
