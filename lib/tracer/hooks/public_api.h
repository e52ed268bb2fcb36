/* The tracer's side of memtrack.h. */
#pragma once

#include <stdbool.h>

#define INTERFACE_NOTE_NAME "memtrack"
enum { INTERFACE_NOTE_TYPE = 1 };

/* `pointer` is a module's own, which its note leads to. */
void public_api_connect(void *pointer, bool connected);
