/* The words of C++ classes that are not to be believed.
 *
 * A constructor leaves padding, unused inline storage and the tail of the block as it found them, so those words have
 * pointers from the block's earlier life. One such word cannot be told from a field. But across a class's instances, a
 * real field nearly always leads to the start of a live block, and a stale word often does not. */
#pragma once

#include "snapshot/heap_map.h"
#include "snapshot/source/memory_source.h"

enum {
    /* A pointer past a header of this size, such as SQLite's or that of new[], is as good as one to the start. */
    BLOCK_HEADER_BYTES = 16,
    SMALL_BLOCK_WORDS = 256, /* larger blocks are not looked at */
};

struct field_counts {
    uint32_t plausible;
    uint32_t dangling;
};

/* All zeros is empty. */
struct stale_fields {
    struct map numbers; /* from a type and the index of a word, to one more than an index in `counts` */
    VECTOR(struct field_counts) counts;
};

void stale_fields_find(struct stale_fields *fields, const struct heap_map *map, struct memory_source *source);
void stale_fields_deinit(struct stale_fields *fields);

bool stale_fields_has(const struct stale_fields *fields, uint32_t type, uint32_t word);
