/* Following the loader without wrapping dlopen, since a wrapper would change whose RUNPATH is searched.
 *
 * The loader allocates through the hooks. It does so after mapping a module and before running any of its code, which
 * is when a load is noticed. It frees a module's link map after unmapping the module and before anything else can be
 * loaded there, which is when an unload is noticed. */
#pragma once

#include "tracer/call.h"

/* Announces the modules that are already loaded. Called with the loader's lock and the tracer's held. */
void loader_watch_start(void);
/* Called for each call that the loader makes to a hook. `freed` is the block that it frees, or NULL. Keeps errno. */
void loader_watch_notice(const struct call *call, const void *freed);
/* Waits until the daemon has opened the files of the new modules, which may be deleted as soon as dlopen returns, and
 * applies the patches that it sends for them. If the daemon is too slow, the modules stay unpatched. */
void loader_watch_ask_for_patches(void);
