/* All the threads of a process, stopped. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "inject/x86_64/tracee.h"

/* Start with the first fields, and zeros. */
struct world {
    int32_t pid;
    int32_t spared; /* a thread that is left alone, or 0 */
    /* A thread that cannot be woken, as in a vfork or on a dead disk, will stop before it runs any more of the program.
     * This says whether that will do for one that would go on at `address`. NULL agrees. */
    bool (*may_stay)(const struct world *world, uint64_t address);

    VECTOR(struct tracee) threads; /* one that stayed is still TRACEE_RUNNING, and has only its stack pointer */
    struct map seen;
};

bool world_stop(struct world *world, struct error *error);
/* Lets them go on. */
void world_deinit(struct world *world);
