/* Every live block of a process, by address, with its type. A block takes 12 bytes here.
 *
 * Finders add blocks in turn, and each claims the memory that it has understood, so that later ones leave it alone.
 * Blocks never overlap. After heap_map_finish they are numbered from 1 in the order of their addresses, and only their
 * types and flags change. */
#pragma once

#include "base/vector.h"
#include "scan/blocks.h"

enum block_origin {
    ORIGIN_MALLOC,    /* a chunk of glibc's */
    ORIGIN_PYMALLOC,  /* a slot in one of CPython's pools */
    ORIGIN_ALLOCATOR, /* a block of another allocator, whose bounds are known */
    ORIGIN_GUESSED,   /* a piece of memory that no finder understood, from one pointer's target to the next */
    ORIGIN_GLOBAL,    /* a module's variable, or a stretch of its data with no symbol; it is a root, and has no cost */
};

enum heap_verdict {
    BLOCK_REACHABLE,
    BLOCK_UNCERTAIN, /* no holder was found, but it is not sure that there is none */
    BLOCK_GARBAGE,
    BLOCK_LOST,
};

enum {
    BLOCK_ADDRESS_BITS = 45,
    BLOCK_WORDS_BITS = 13,
    BLOCK_FOLDED_BITS = 6,
    BLOCK_TYPE_BITS = 20,
    BLOCK_MOST_WORDS = (1 << BLOCK_WORDS_BITS) - 1, /* a block this long or longer has its size in `large_sizes` */
    HEAP_MAP_MOST_BLOCKS = (1 << 30) - 2,
};

/* With the attribute `packed` instead, GCC would read the fields a byte at a time. */
#pragma pack(push, 4)
struct heap_block {
    uint64_t first_word : BLOCK_ADDRESS_BITS;
    uint64_t words : BLOCK_WORDS_BITS;
    uint64_t folded_words : BLOCK_FOLDED_BITS; /* the size of this object's folded part, or 0 */
    uint32_t type : BLOCK_TYPE_BITS;           /* an index in `types`; 0 until it is named */
    uint32_t origin : 3;                       /* enum block_origin */
    uint32_t verdict : 2;                      /* enum heap_verdict, which the graph sets */
    uint32_t is_object : 1;                    /* it holds a live Python object */
    uint32_t prefix : 2;                       /* that object begins this many times 16 bytes into the block */
    uint32_t is_part : 1;   /* an object's own array or table. It has that object's type, and is read only through it */
    uint32_t is_data : 1;   /* numbers or text, such as a float or an array's buffer; any pointer in it is doubtful */
    uint32_t is_free : 1;   /* it is dead, and waits on a free list of CPython's; it counts as free space */
    uint32_t is_folded : 1; /* a part that is counted with its object, and that heap_map_drop_folded takes out */
};
#pragma pack(pop)

_Static_assert(sizeof(struct heap_block) == 3 * sizeof(uint32_t), "a block takes 12 bytes");

enum type_kind { TYPE_UNNAMED, TYPE_PYTHON, TYPE_CLASS, TYPE_SIZE_CLASS, TYPE_GLOBAL };

/* Two types may have the same name. */
struct block_type {
    enum type_kind kind;
    char *name;       /* a __qualname__, a C++ class, a size class, or a global's symbol, which may be NULL */
    char *module;     /* a __module__, or the name of the module that has a global; otherwise NULL */
    uint64_t address; /* of the type object or the vtable */
};

struct heap_claim {
    uint64_t start;
    uint64_t end;
    enum block_origin origin;
};

/* Start with zeros, and call heap_map_init. */
struct heap_map {
    VECTOR(struct heap_block) blocks; /* the first is no block */
    VECTOR(struct block_type) types;  /* the first is TYPE_UNNAMED */
    VECTOR(struct heap_claim) claims; /* sorted by address as of the latest heap_map_finish */
    size_t most_blocks;
    bool folds_parts; /* whether heap_map_fold does anything */
    bool is_full;     /* more than `most_blocks` were added, and the rest were left out */

    /* Private to heap_map.c and the functions below. */
    size_t sorted_blocks;
    size_t sorted_claims;
    struct map large_numbers; /* from an address to one more than an index in `large_sizes` */
    VECTOR(uint64_t) large_sizes;
    struct map span_numbers; /* from the number of a span of addresses to one more than an index in `spans` */
    VECTOR(struct heap_span) spans;
    bool has_huge_blocks; /* some block reaches past the spans that it has */
    uint64_t lowest;
    uint64_t extent;
};

void heap_map_init(struct heap_map *map, size_t most_blocks);
void heap_map_deinit(struct heap_map *map);

/* `size` is all that the program may use. Adding in the order of addresses is quickest. */
void heap_map_add(struct heap_map *map, uint64_t address, uint64_t size, enum block_origin origin);
/* Says that the range is an allocator's, and that all of it that is in no block is free or the allocator's own.
 * With ORIGIN_GLOBAL it has no blocks and is all in use, like a stack. */
void heap_map_claim(struct heap_map *map, uint64_t start, uint64_t end, enum block_origin origin);
/* Sorts and indexes what has been added so far, which renumbers the blocks. Of two that overlap, the lower stays. */
void heap_map_finish(struct heap_map *map);

/* The same, but first takes out malloc's blocks whose addresses are keys of `addresses`. */
void heap_map_finish_without(struct heap_map *map, const struct map *addresses);

/* Counts a small part with its object, unless that has one already. Many objects have such a part, so that halves the
 * nodes of some graphs. */
void heap_map_fold(const struct heap_map *map, struct heap_block *object, struct heap_block *part);
/* Takes the folded parts out, which renumbers the blocks. */
void heap_map_drop_folded(struct heap_map *map);

/* These four see what was added before the latest heap_map_finish. This one returns the number of the block that has
 * the address in it, or 0. */
uint32_t heap_map_find(const struct heap_map *map, uint64_t address);
/* Makes heap_map_find quick for these addresses, by waiting for all their cache misses at once. */
void heap_map_prefetch(const struct heap_map *map, const uint64_t *addresses, size_t count);
/* Returns the first claim that ends above `address`, or NULL. Adding a claim moves the others. */
const struct heap_claim *heap_map_seek_claim(const struct heap_map *map, uint64_t address);
/* Moves `*start` up to the first address below `end` that has no claim, and returns where that gap ends. Returns
 * `*start` if there is none. */
uint64_t heap_map_next_gap(const struct heap_map *map, uint64_t *start, uint64_t end);

/* Copies the texts, and returns the new type's index. It returns 0 once there is no room for more types. */
uint32_t heap_map_add_type(struct heap_map *map, enum type_kind kind, const char *name, const char *module,
                           uint64_t address);

/* A test that nearly all words which are not pointers fail, to be made before heap_map_find. */
static inline bool heap_map_may_hold(const struct heap_map *map, uint64_t address)
{
    return address - map->lowest < map->extent;
}

static inline uint64_t heap_block_address(const struct heap_block *block)
{
    return (uint64_t)block->first_word * WORD;
}

/* Where the Python object in a block begins. */
static inline uint64_t heap_block_object(const struct heap_block *block)
{
    return heap_block_address(block) + (uint64_t)block->prefix * 2 * WORD;
}

/* How many of the process's blocks it stands for. */
static inline unsigned heap_block_count(const struct heap_block *block)
{
    return block->folded_words ? 2 : 1;
}

static inline uint64_t heap_map_size(const struct heap_map *map, const struct heap_block *block)
{
    if (LIKELY(block->words < BLOCK_MOST_WORDS))
        return (uint64_t)block->words * WORD;
    return map->large_sizes.items[map_get(&map->large_numbers, heap_block_address(block)) - 1];
}
