/* What is known about some blocks of a heap beyond their entries in the live set. A heap has these notes only if its
 * program uses the functions that give rise to them.
 *
 * A block's slack is what its allocator has told the program that it may use, past the size that it asked for.
 * A block's arena is the jemalloc arena that the program chose for it, and can discard as a whole. Arenas are
 * numbered from 1 here, and 0 is the allocator's own choice. */
#pragma once

#include "daemon/accounts/block_index.h"

struct block_notes;

struct block_notes *block_notes_create(void);
void block_notes_destroy(struct block_notes *notes);

/* Every allocation and every free of the heap goes through these two. `thread` is a thread's number. */
void block_notes_add(struct block_notes *notes, uint32_t thread, uint64_t address);
void block_notes_remove(struct block_notes *notes, uint32_t thread, const struct live_block *block);

void block_notes_set_usable_size(struct block_notes *notes, const struct live_block *block, uint64_t usable_size);
uint64_t block_notes_slack(const struct block_notes *notes, uint64_t address);

void block_notes_set_arena(struct block_notes *notes, uint64_t address, uint32_t arena);
/* The thread's later allocations go to this arena. */
void block_notes_bind_thread(struct block_notes *notes, uint32_t thread, uint32_t arena);
void block_notes_list_arena(const struct block_notes *notes, uint32_t arena, address_list *found);
