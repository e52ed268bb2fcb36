/* Looks up how much memory was really resident at some moment, in the samples and series that the daemon stored. */
#pragma once

#include "store/tables/memory_history.h"

/* Returns NULL if there is no such series. */
const struct resident_series *resident_find(const struct memory_history *history, enum resident_kind kind,
                                            const char *name, uint32_t stack_id);

/* The latest point at or before `ms`. It is all zeros before the series begins, or if `series` is NULL. */
struct resident_point resident_at(const struct resident_series *series, int64_t ms);

/* The latest sample at or before some moment, and the first after it. Either may be NULL. */
struct sample_pair {
    const struct memory_row *before;
    const struct memory_row *after;
};

struct sample_pair resident_find_samples_around(const struct memory_history *history, int64_t ms);

/* What allocators and pools kept free in a sample, which may be NULL. */
static inline uint64_t resident_free_bytes(const struct memory_row *sample)
{
    return sample ? sample->parts[PART_ALLOCATOR_FREE] + sample->parts[PART_POOL_FREE] : 0;
}
