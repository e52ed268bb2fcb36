/* Why a process cannot be attached to, as far as that shows from outside. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Fails with the reason and the remedy. */
bool obstacles_check(int32_t pid, struct error *error);
/* Explains why ptrace said no, and returns false. */
bool obstacles_explain_denial(int32_t pid, struct error *error);
