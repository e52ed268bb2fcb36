/* What the daemon knows of the process that it looks into, and where the results go. */
#pragma once

#include "daemon/accounts/heap_errors.h"
#include "process/timebase.h"

struct inspected {
    struct traced_process *process;
    struct accounts *accounts;
    struct heap_errors *errors;
    struct batch *rows;
};
