/* Getting our libraries into the target, which may have its own root or lack the right to read them. Where it cannot
 * open the original, the borrowed thread makes a copy: in a memfd, or else in a temporary folder. */
#pragma once

#include "inject/borrowed_thread.h"

/* Loads the tracer with dlopen. Returns the address of its function WIRE_ENTRY_NAME in the target, or 0. */
uint64_t remote_library_load_tracer(struct borrowed_thread *thread, const char *path, struct error *error);
/* Opens the file or a copy of it in the target, as the borrowed thread's one descriptor. Returns that, or -1. */
int remote_library_open(struct borrowed_thread *thread, const char *path);
