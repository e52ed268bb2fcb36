/* A page of mimalloc's is an array of blocks of one size. Its record has three lists of the free ones, which are linked
 * through their first words. All versions have that much in common, and differ in where the records are. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

/* A page is made of whole slices. */
enum { MIMALLOC_SLICE = 1 << 16 };

/* The offsets in a record of the fields that change as the program runs. The two counts are read as 16 bits. */
struct mimalloc_fields {
    uint8_t capacity; /* how many blocks have ever been on a list or in use */
    uint8_t used;     /* includes those on the list `thread_free` */
    uint8_t free;
    uint8_t local_free;
    uint8_t thread_free;
};

struct mimalloc_page {
    uint64_t record;
    const struct mimalloc_fields *fields;
    uint64_t start; /* of the first block */
    uint64_t end;   /* of the page's memory */
    uint64_t block_size;
};

/* Adds the blocks that are on no list, and are no keys of `also_free`, which may be NULL. Returns false, and adds
 * nothing, if the record and the lists disagree, as they do in a build that encrypts its lists. */
bool mimalloc_page_add_blocks(struct heap_map *map, struct memory_source *source, const struct mimalloc_page *page,
                              const struct map *also_free);
