/* A walk with all registers, for the rare stack that has a frame which no rule describes. */
#pragma once

#include "tracer/call.h"
#include "tracer/x86_64/readable.h"

/* Writes at most WIRE_MAX_FRAMES frames, from the hook's caller outwards, and returns how many. Takes the lock and
 * keeps errno. */
uint32_t general_walk(const struct call *call, struct readable stack, uint64_t *frames);

/* Whether a signal handler returns to `address`. The frame after it holds the interrupted instruction rather than a
 * return address; the walk adds one to it, so that every frame is named by the byte before it. */
bool general_walk_is_signal_return(uintptr_t address);
