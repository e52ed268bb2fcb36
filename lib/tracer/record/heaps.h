/* The heaps beyond malloc and mmap. A name keeps its number for the life of the process. */
#pragma once

#include <stdbool.h>

#include "wire/patch.h"

/* Takes the lock. Returns 0, and tells the daemon, if there are too many. */
uint8_t heaps_find(const char *name, enum wire_heap_kind kind);
/* Tells the daemon that the heap's blocks are a sample; 0 takes that back for the next session. Called with the lock
 * held. */
void heaps_set_sampling(uint8_t number, uint64_t sample_bytes);
bool heaps_is_sampled(uint8_t number);
bool heaps_is_pool(uint8_t number);
/* For a new session. Called with the lock held. */
void heaps_announce_again(void);
