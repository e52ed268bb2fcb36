/* The named heaps: pools and allocators other than malloc and mmap. A name keeps its number for the process's life. */
#pragma once

#include <stdbool.h>

#include "wire/patch.h"

/* Returns the heap's number, and adds it if new. With too many, tells the daemon and returns 0. Takes the lock. */
uint8_t heaps_find(const char *name, enum wire_heap_kind kind);
/* Tells the daemon that the heap's blocks are a sample. 0 undoes that for the next session. Hold the lock. */
void heaps_set_sampling(uint8_t number, uint64_t sample_bytes);
bool heaps_is_sampled(uint8_t number);
bool heaps_is_pool(uint8_t number);
/* Tells a new session about every heap. Called with the lock held. */
void heaps_announce_again(void);
