/* Entry patches (see wire/patch.h). They reach what exported symbols cannot: a process that is already running,
 * RTLD_DEEPBIND, saved function pointers, and allocators that are linked in or serve `new` themselves.
 *
 * Trampolines are never unmapped, since a thread may be in one at any time. A function that is patched again gets its
 * old trampoline. Every function here takes the lock. */
#pragma once

#include "tracer/system/system.h"
#include "wire/patch.h"

/* Patches code that has not run yet. Of the WIRE_MAX_PATCHES `plans`, it uses those that came in reply to `request`. */
void patches_apply(const struct wire_patch *plans, uint32_t request);

/* For an attach: builds the trampoline and fills in the plan's result, or its refusal. The injector writes the jump. */
void patches_build(struct wire_patch *plan);
/* Call this once the jump is written and the session runs. It puts the patch to use, or reports why there is none. */
void patches_adopt(const struct wire_patch *plan);

/* Restores all the code, while other threads run. Returns whether it could. */
bool patches_remove(void);
/* Forgets the patches in a module that has been unloaded. */
void patches_forget(struct range module);
