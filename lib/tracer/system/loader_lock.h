/* Watches the loader's lock that dl_iterate_phdr takes. A fork does not reset that lock, so if any thread holds it at
 * that moment, the child can never take it. The program may not need it there, but plain libunwind does. */
#pragma once

#include "tracer/system/system.h"

/* Call this from a callback of dl_iterate_phdr, while the lock is held. */
void loader_lock_find(void);
/* Call this first in a forked child. It sets the flag below. */
void loader_lock_check_in_child(void);
extern HIDDEN bool loader_lock_is_lost;
