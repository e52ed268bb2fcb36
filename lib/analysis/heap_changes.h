/* A process's events as changes to its counter sets: each free comes with the size, counter set and age of its block.
 *
 * Finding those is most of the cost of a replay, so a reader that asks many questions can have the changes kept. */
#pragma once

#include "store/recording.h"

/* An allocation has positive `blocks`, a free has negative ones, and a trim has none. */
struct heap_change {
    int64_t ms;
    int64_t allocated_ms;
    int64_t bytes;
    int32_t blocks;
    uint32_t counter_set; /* checked against the keys */
};

enum { MAX_CACHED_CHANGES = 1 << 23 }; /* 256 MiB */

struct cached_process;

/* Start with `keeps`, and zeros. All its uses are with one state of one recording. */
struct heap_change_cache {
    bool is_enabled; /* up to a bound; a process with more is read from the file each time */
    VECTOR(struct cached_process) processes;
    size_t kept_count;
};

/* The result lasts until the store is next asked about another process. */
const struct counter_set_keys *heap_changes_find_keys(struct heap_change_cache *store, struct recording *recording,
                                                      const struct process *process, struct error *error);

/* Visits the changes before `end_ms` in order, a run at a time. */
typedef void heap_change_visitor(const struct heap_change *changes, size_t count, void *context);
bool heap_changes_visit(struct heap_change_cache *store, struct recording *recording, const struct process *process,
                        int64_t end_ms, heap_change_visitor *visit, void *context, struct error *error);

void heap_change_cache_deinit(struct heap_change_cache *store);
