/* The tracer's side of memtrack.h. */
#pragma once

#include "tracer/memtrack.h"

/* While a session runs, each module's `api_pointer` leads here. */
memtrack_entry_type_ public_api_serve;
/* Keeps errno. */
void public_api_mark(const char *name);
