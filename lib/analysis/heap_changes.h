/* A process's events as changes to its counter sets. Unlike the event, the change for a free has the size, the counter
 * set and the age of its block.
 *
 * Matching frees to their blocks is most of the cost of reading events, so a reader that asks many questions, such as
 * the viewer, can have the changes cached. */
#pragma once

#include "store/recording.h"

/* An allocation has positive `blocks`, a free has negative ones, and a trim has none. */
struct heap_change {
    int64_t ms;
    int64_t allocated_ms;
    int64_t bytes;
    int32_t blocks;
    uint32_t counter_set; /* known to be a valid index into the keys */
};

enum { MAX_CACHED_CHANGES = 1 << 23 }; /* 256 MiB */

struct cached_process;

/* Set `is_enabled`, and zero the rest. A cache serves only one state of one recording. */
struct heap_change_cache {
    bool is_enabled; /* even so, a process with over MAX_CACHED_CHANGES is read from the file each time */
    VECTOR(struct cached_process) processes;
    size_t cached_count;
};

/* The keys of a process's counter sets. They stay valid until the cache is asked about another process. */
const struct counter_set_keys *heap_changes_find_keys(struct heap_change_cache *cache, struct recording *recording,
                                                      const struct process *process, struct error *error);

/* Visits the changes before `end_ms` in order, many in each call. */
typedef void heap_change_visitor(const struct heap_change *changes, size_t count, void *context);
bool heap_changes_visit(struct heap_change_cache *cache, struct recording *recording, const struct process *process,
                        int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error);

void heap_change_cache_deinit(struct heap_change_cache *cache);
