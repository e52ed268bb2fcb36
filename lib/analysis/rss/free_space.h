/* The free memory that each allocator or pool of a process keeps resident, and whether that is waste or only the slack
 * that a busy allocator needs. docs/reference.md states the rule. */
#pragma once

#include "analysis/rss/rss_breakdown.h"

struct free_space {
    const struct heap_row *heap;
    bool is_pool;
    char *name;                      /* such as "glibc" or "Arrow's mimalloc" */
    const struct memory_row *sample; /* from the end of the process's work */
    uint64_t bytes;                  /* free at that sample */
    uint64_t live_bytes;             /* the heap's at that sample; known only if much is free */
    uint64_t most;     /* `bytes`, or for an allocator what it had in the sample `most_free` if that is more */
    bool is_wasteful;  /* much of it has lain unused for a while */
    uint32_t stack_id; /* of the blocks that pin most of it, or 0 */
};

/* All zeros is empty. */
struct free_spaces {
    VECTOR(struct free_space);
};

bool free_spaces_find(struct free_spaces *free_spaces, struct analysis *analysis, const struct rss_breakdown *breakdown,
                      struct error *error);
void free_spaces_deinit(struct free_spaces *free_spaces);

/* The free memory that a heap kept at a sample. */
uint64_t free_space_measure(const struct rss_breakdown *breakdown, const struct heap_row *heap,
                            const struct memory_row *sample);
/* Some modules carry an allocator whose calls cannot be seen once they are stripped. Returns its name, or NULL. */
const char *free_space_name_hidden_allocator(const char *module);
