/* Telling the daemon about programs that are being started, so that it can say which it could not trace and why.
 * These keep errno. */
#pragma once

#include "tracer/process/launch_target.h"
#include "wire/records.h"

void launch_note(int32_t pid, struct launch_target target, enum wire_inheritance inheritance);

/* This also empties the stream, since the image is about to be gone. */
void launch_before_exec(struct launch_target target, enum wire_inheritance inheritance);
void launch_after_failed_exec(void);
