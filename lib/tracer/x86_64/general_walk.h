/* A walk with all registers, for the rare stack that has a frame which no rule describes. */
#pragma once

#include "tracer/call.h"
#include "tracer/x86_64/readable.h"

/* Writes at most WIRE_MAX_FRAMES frames, from the hook's caller outwards, and returns how many. Takes the lock and
 * keeps errno. */
uint32_t general_walk(const struct call *call, struct readable stack, uint64_t *frames);
