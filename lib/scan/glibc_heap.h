/* The layout of glibc's malloc, as far as memtrack reads it. It is the same from 2.28 to 2.43. */
#pragma once

#include "scan/blocks.h"

/* A block follows the header of its chunk: the size of the chunk before, and then its own size, with flags. */
enum { GLIBC_CHUNK_HEADER = 2 * WORD };

/* Returns 0 for a word that cannot be read. */
typedef uint64_t word_reader(void *context, uint64_t address);

/* The main arena grows by sbrk, and so may the program itself. This looks at the space between two live blocks there.
 * `chunk` is the lower block's, or the start of the space if there is no such block, and `end` is the address of the
 * upper block or the end of the heap. Returns where memory that may not be malloc's begins, or else `end`. */
uint64_t glibc_heap_find_foreign(uint64_t chunk, uint64_t end, word_reader *read_word, void *context);

/* Whether a word of libc's data is the main arena's note of the chunk that it last split. That is not cleared when the
 * chunk is used, so it may lead anywhere into a block. */
bool glibc_heap_is_last_remainder(uint64_t address, word_reader *read_word, void *context);

/* Whether a block has a mapping of its own. */
bool glibc_heap_is_mapped_alone(uint64_t block, word_reader *read_word, void *context);

/* An arena other than the main one is a chain of heaps. Each is aligned to 64 MiB, or to four huge pages under
 * glibc.malloc.hugetlb=2, whether or not the machine has any. */
enum { GLIBC_HEAP_USUAL_ALIGNMENT = 1 << 26, GLIBC_HEAP_LEAST_ALIGNMENT = 1 << 23 };

struct glibc_heap {
    uint64_t size;
    uint64_t accessible_size; /* this does not fall when the heap shrinks */
    bool is_first;            /* it is the first heap of its arena */
};

/* Returns whether a heap begins at `address`. `memory` is /proc/PID/mem. */
bool glibc_heap_read(struct glibc_heap *heap, int memory, uint64_t address);
