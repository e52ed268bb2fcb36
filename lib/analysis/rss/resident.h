/* How much of a stack's or a heap's memory was really resident at some moment. store/resident.h has the series. */
#pragma once

#include "store/inspections.h"

/* Returns NULL if there is none. */
const struct resident_series *resident_find(const struct memory_history *history, enum resident_kind kind,
                                            const char *name, uint32_t stack_id);

/* As of the latest sample at or before `ms`. It is all zeros before the series begins, and for a series that is NULL.
 */
struct resident_point resident_at(const struct resident_series *series, int64_t ms);

/* How many of the `live_bytes` that a stack held in a heap at `ms` were resident. All were, unless a sample shows
 * otherwise: only stacks with 1 MiB or more in mappings or large blocks are measured. Shared pages do not count. */
uint64_t resident_bytes_of_stack(const struct memory_history *history, int64_t ms, const char *heap, uint32_t stack_id,
                                 uint64_t live_bytes);
