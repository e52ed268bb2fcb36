/* Whether a program can load the tracer, judged from its file. */
#pragma once

#include <stdbool.h>

/* Returns a static text that says why LD_PRELOAD cannot trace the program and what to do, or NULL if nothing is known
 * to stop it. A script is judged by its interpreter. */
const char *program_obstacle(const char *path);

/* Whether merely naming the tracer in LD_PRELOAD would make the program's loader complain or fail. */
bool program_rejects_preload(const char *path);

/* Like program_obstacle, for attaching to a running program. LD_PRELOAD is not used then, so setuid is no obstacle. */
const char *program_loading_obstacle(const char *path);
