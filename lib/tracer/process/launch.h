/* Tells the daemon about programs that are being started, so that it can say which it could not trace and why. Every
 * function keeps errno. */
#pragma once

#include "tracer/process/launch_target.h"
#include "wire/records.h"

void launch_note(int32_t pid, struct launch_target target, enum wire_inheritance inheritance);

/* Calls launch_note, and makes the stream flush early, since the exec will discard this image's rings. */
void launch_before_exec(struct launch_target target, enum wire_inheritance inheritance);
void launch_after_failed_exec(void);
