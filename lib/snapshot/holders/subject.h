/* What the steps of choosing holders all look at: the blocks, their paths, and what their types mean for a holder. */
#pragma once

#include "snapshot/holders/census.h"
#include "snapshot/holders/paths.h"

enum {
    LEAST_HOLDER_BYTES = 32 << 10, /* less than this gets no row of its own */
    LEAST_SIBLING_BYTES = 1 << 10, /* unless it is one of many that have the same path */
    LEAST_MINOR_BYTES = 1 << 20,   /* the same for what is seldom the answer, and would crowd it out */
};

enum type_trait {
    TRAIT_BUILTIN = 1,    /* one of Python's own types */
    TRAIT_CODE = 2,       /* what importing a module makes: a function, a code object or a descriptor */
    TRAIT_WHOLE = 4,      /* a programmer thinks of it as one value, and does not know the names inside it */
    TRAIT_COROUTINE = 8,  /* it runs as a thread does, so its variables matter more than who has it */
    TRAIT_CONTAINER = 16, /* a list, a dict or the like, which says nothing of what it is for */
};

struct subject {
    const struct heap_map *map;
    const struct memory_source *source;
    struct paths *paths;
    uint32_t *merged_types; /* see census_merge_types */
    uint8_t *traits;        /* for each type, bits of enum type_trait */
    unsigned unit_bits;     /* a compact size counts units of this power of two, so that any sum fits in 32 bits */
};

void subject_init(struct subject *subject, struct paths *paths, const struct heap_map *map,
                  const struct memory_source *source);
void subject_deinit(struct subject *subject);

/* Returns the compact sizes of `count` nodes, which the caller frees. If `nodes` is NULL, they are the first ones. */
uint32_t *subject_compact_sizes(const struct subject *subject, const uint32_t *nodes, uint32_t count);

static inline uint64_t subject_expand(const struct subject *subject, uint32_t compact_size)
{
    return (uint64_t)compact_size << subject->unit_bits;
}

static inline const struct heap_block *subject_block(const struct subject *subject, uint32_t node)
{
    return &subject->map->blocks.items[node];
}

static inline uint32_t subject_type(const struct subject *subject, uint32_t node)
{
    return subject->merged_types[subject_block(subject, node)->type];
}

static inline uint64_t subject_bytes(const struct subject *subject, uint32_t node)
{
    return census_block_bytes(subject->map, subject->source, subject_block(subject, node));
}

static inline bool subject_has_trait(const struct subject *subject, uint32_t node, enum type_trait trait)
{
    const struct heap_block *block = subject_block(subject, node);

    return block->is_object && subject->traits[block->type] & trait;
}
