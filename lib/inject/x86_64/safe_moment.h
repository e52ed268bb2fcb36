/* Finding a thread that can call dlopen and malloc right where it stands. */
#pragma once

#include "inject/x86_64/target.h"
#include "inject/x86_64/tracee.h"

enum moment { MOMENT_FOUND, MOMENT_NOT_YET, MOMENT_NEVER };

/* Stops the threads one by one, each for a moment, and leaves the first that is safe stopped. Fills `error` unless it
 * finds one. */
enum moment safe_moment_find(const struct target *target, struct tracee *tracee, struct error *error);
