/* What the daemon does when it cannot go on: it leaves the reason in the recording, and tells the user. */
#pragma once

#include "daemon/writer/writer.h"

/* From here on, that is done when memory runs out and at a crash. `control` is as in struct server_setup. The reason
 * of an earlier daemon becomes a warning. */
void fatal_error_prepare(const char *path, int control, struct writer *writer);
/* For a failure that the daemon has lived through. */
void fatal_error_note(const struct error *error);
