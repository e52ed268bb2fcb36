/* Finding memtrack's own files: in the build tree, or under any prefix, even one that was moved. */
#pragma once

#include "base/error.h"

/* The caller frees the path, which is absolute. MEMTRACK_LIBRARY overrides the search. */
char *installation_find_tracer(struct error *error);
/* The memtrackd beside this program. */
char *installation_find_daemon(struct error *error);
