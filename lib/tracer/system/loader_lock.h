/* The lock that dl_iterate_phdr takes. A fork does not reset it, so if any thread holds it at that moment, the child
 * can never have it. The program may not need it there, but plain libunwind does for each new frame. */
#pragma once

#include <stdbool.h>

/* Call it from a callback of dl_iterate_phdr. */
void loader_lock_find(void);
/* Call it first in a new child. */
void loader_lock_check_in_child(void);
bool loader_lock_is_lost(void);
