/* Entry patches (see wire/patch.h). They reach what exported symbols cannot: a process that is already running,
 * RTLD_DEEPBIND, saved function pointers, and allocators that are linked in or serve `new` themselves.
 *
 * Trampolines are never unmapped, since a thread may be in one at any time; patching a function again reuses its own.
 * Each of these takes the lock. */
#pragma once

#include "tracer/system/system.h"
#include "wire/patch.h"

/* Patches code that has not run yet, with those of the WIRE_MAX_PATCHES plans that reply `request`. */
void patches_apply(const struct wire_patch *plans, uint32_t request);

/* For an attach: builds the trampoline and fills in the plan's result, or its refusal. The injector writes the jump. */
void patches_build(struct wire_patch *plan);
/* Once the jumps are written and the session runs: takes note of the patch, or tells the daemon why there is none. */
void patches_adopt(const struct wire_patch *plan);

/* Restores all the code, while other threads run. Returns whether it could. */
bool patches_remove(void);
/* The module is gone. */
void patches_forget(struct range module);
