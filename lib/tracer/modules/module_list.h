/* Following the loader, without wrapping dlopen (a wrapper would change whose RUNPATH is searched).
 *
 * The loader allocates through the hooks. It does so after mapping a module and before running any of its code, which
 * is when a load is noticed; and it frees a module's link map after unmapping it and before anything else can be
 * loaded there, which is when an unload is noticed. */
#pragma once

#include "tracer/call.h"
#include "tracer/modules/module_headers.h"
#include "tracer/system/system.h"
#include "wire/records.h"

extern HIDDEN struct range module_list_loader;
/* Before glibc 2.34, the part of libc that starts threads. */
extern HIDDEN struct range module_list_libpthread;

/* Announces the modules that are there. Called with the loader's lock and ours held. */
void modules_start(void);
/* Has memtrack.h do nothing again. Called with the lock held. */
void module_list_close_interfaces(void);
/* For a forked child. Called with the lock held. */
void module_list_announce_again(void);

/* For each call that comes from the loader; `freed` is what it frees, or NULL. Keeps errno. */
void modules_notice(const struct call *call, const void *freed);

/* Called with the lock held. Returns NULL for an address outside all modules. */
const struct module *module_list_find(uintptr_t address);
/* Takes the lock. The range is empty for an address outside all modules. */
struct range module_list_range(uintptr_t address);
