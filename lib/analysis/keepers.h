/* The allocators and pools of a process that keep free memory resident. See "Findings" in docs/reference.md. */
#pragma once

#include "analysis/footprint.h"

struct keeper {
    const struct heap_row *heap;
    bool is_pool;
    char *name;                      /* "glibc", "Arrow's mimalloc" */
    const struct memory_row *sample; /* from the end of the process's work */
    uint64_t bytes;                  /* then */
    uint64_t live_bytes;             /* of its heap then; known only if it keeps much */
    uint64_t most;     /* the same; or for an allocator, in the footprint's idlest sample if that is more */
    bool is_wasteful;  /* much of it has lain unused for a while */
    uint32_t stack_id; /* of the blocks that pin most of it, or 0 */
};

/* All zeros is empty. */
struct keepers {
    struct keeper *items;
    size_t count;
    size_t capacity;
};

bool keepers_find(struct keepers *keepers, struct analysis *analysis, const struct footprint *footprint,
                  struct error *error);
void keepers_deinit(struct keepers *keepers);

/* The free memory that a heap kept at a sample. */
uint64_t keepers_measure(const struct footprint *footprint, const struct heap_row *heap,
                         const struct memory_row *sample);
/* The name of an allocator that this module is known to carry, and whose calls cannot be seen once it is stripped; or
 * NULL. */
const char *keepers_find_hidden(const char *module);
