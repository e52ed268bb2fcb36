/* The debug allocator of --check: red zones around glibc's blocks, and a quarantine for freed ones.
 *
 * It stands behind the hooks, and stays there when the recording ends, since its blocks need it. A pointer that is not
 * one of them is passed on. */
#pragma once

/* Before any patch is built. */
void debug_allocator_install(void);
/* Reports writes to the blocks in the quarantine. */
void debug_allocator_check_quarantine(void);
