/* The debug allocator of --check: red zones around glibc's blocks, and a quarantine for freed ones.
 *
 * The hooks forward to it in place of glibc. It stays when the recording ends, since its blocks still have to be freed.
 * A pointer that is not one of its blocks is passed on to glibc. */
#pragma once

/* Call this before any patch is built, since each patch remembers which function to forward to. */
void debug_allocator_install(void);
/* Reports writes to the blocks in the quarantine. */
void debug_allocator_check_quarantine(void);
