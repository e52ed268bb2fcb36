/* The modules that are loaded, sorted by address. hooks/loader_watch.h keeps the list up to date.
 *
 * Everything here but module_list_range is called with the lock held. A pointer to a module lasts until the next
 * change of the list. */
#pragma once

#include "tracer/modules/module_headers.h"

extern HIDDEN struct range module_list_loader;
/* Before glibc 2.34, the part of libc that starts threads. */
extern HIDDEN struct range module_list_libpthread;
/* The end of the loader's own list when that was last read, or NULL if that link map has been freed. */
extern HIDDEN const struct link_map *module_list_last_link_map;

/* Returns false if there is no memory. */
bool module_list_add(const struct module *module);
void module_list_remove(const struct module *module);
/* Empties the list, and returns whether it held anything. */
bool module_list_clear(void);

/* These two return NULL if there is no such module. */
const struct module *module_list_find(uintptr_t address);
const struct module *module_list_find_link_map(const void *link_map);
/* Takes the lock. The range is empty for an address outside all modules. */
struct range module_list_range(uintptr_t address);
/* Returns the module's absolute path, which lasts until the next call. */
const char *module_list_path(const struct module *module);

/* Makes the calls of memtrack.h do nothing again. */
void module_list_disconnect_api(void);
/* Tells the session of a forked child about every module. */
void module_list_announce_again(void);
