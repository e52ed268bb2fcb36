/* Whether a program's file lets the tracer in. */
#pragma once

#include <stdbool.h>

/* Returns a lasting text that says why LD_PRELOAD cannot trace the program and what to do, or NULL if nothing is known
 * to stop it. A script is judged by its interpreter. */
const char *program_obstacle(const char *path);

/* Whether merely naming the tracer in LD_PRELOAD would make the program's loader complain or fail. */
bool program_rejects_preload(const char *path);

/* The same as program_obstacle for a program that is running, which only has to be able to load the tracer. */
const char *program_loading_obstacle(const char *path);
