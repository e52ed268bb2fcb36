/* The running processes of a recording, in Prometheus's text format. docs/reference.md lists the metrics. */
#pragma once

#include "base/error.h"

/* `path` is of the recording that this process is writing. The caller frees the result. */
char *exposition_make(const char *path, struct error *error);
