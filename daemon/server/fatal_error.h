/* What the daemon does when it cannot go on: it leaves the reason in the recording, and tells the user. */
#pragma once

#include "daemon/writer/writer.h"

/* Installs the handlers for running out of memory and for a crash. `control` is the socket to the front process, or -1
 * to print the message instead. A reason that an earlier daemon left in the file becomes a warning. */
void fatal_error_prepare(const char *path, int control, struct writer *writer);
/* Stores the reason for a failure that the daemon has survived, such as a full disk. The caller tells the user. */
void fatal_error_note(const struct error *error);
