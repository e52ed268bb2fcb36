/* The counter sets of one process image, found by who allocated and how much. They lie in slabs, each of which is saved
 * whole, as one blob of the file. A set's number never changes, but the first slab moves as it grows. */
#pragma once

#include "daemon/accounts/origin.h"
#include "store/batch.h"
#include "wire/patch.h"
#include "wire/records.h"

/* Changes are flagged for a group of sets at a time, so that the flags are few, and so are the unchanged sets read. */
enum { COUNTER_SETS_PER_GROUP = 16 };
enum {
    CHANGED_SINCE_SAVE = 1,
    CHANGED_IN_PERIOD = 2,  /* of the usage sampler */
    CHANGED_SINCE_LOOK = 4, /* of the growth watch */
};

/* All zeros is empty. */
struct counter_table {
    VECTOR(struct counter_set *) slabs;
    VECTOR(uint8_t) changes; /* the flags of each group */
    VECTOR(uint64_t) floors; /* one more than each set's lowest in the periods that ended since the look; or 0 */
    uint32_t count;
    struct map numbers;    /* plus one, by packed key */
    struct map owner_keys; /* by thread, heap, pool and whether it maps a file */
};

/* Returns the number of the counter set that an allocation belongs to, which may be a new one. */
uint32_t counter_table_find(struct counter_table *table, const struct origin *origin, uint64_t size, bool of_file);
/* Adds the slabs that have changed since the last call. */
void counter_table_save(struct counter_table *table, const struct heap_row *heaps, struct batch *batch);
/* Keeps a set's floor for the growth watch, whose looks are further apart than the periods. */
void counter_table_keep_floor(struct counter_table *table, uint32_t number);
/* Returns the least that a set has held since the last call, or since a little before that. */
uint64_t counter_table_take_floor(struct counter_table *table, uint32_t number);
void counter_table_deinit(struct counter_table *table);

static inline struct counter_set *counter_table_get(const struct counter_table *table, uint32_t number)
{
    return &table->slabs.items[number / COUNTER_SETS_PER_BLOB][number % COUNTER_SETS_PER_BLOB];
}

static inline uint8_t *counter_table_changes(const struct counter_table *table, uint32_t number)
{
    return &table->changes.items[number / COUNTER_SETS_PER_GROUP];
}

/* map_prefetch explains the attribute. */
ALWAYS_INLINE void counter_table_prefetch(const struct counter_table *table, uint32_t number)
{
    const struct counter_set *counter_set = counter_table_get(table, number);

    __builtin_prefetch(counter_set);
    __builtin_prefetch((const char *)(counter_set + 1) - 1);
}

static inline enum allocation_function origin_function(const struct origin *origin)
{
    uint8_t form = origin->detail >> WIRE_FORM_SHIFT;

    if (!origin->detail)
        return FUNCTION_MALLOC;
    if (form != WIRE_FORM_MALLOC)
        return form == WIRE_FORM_NEW ? FUNCTION_NEW : FUNCTION_NEW_ARRAY;
    if (origin->detail < WIRE_BY_REALLOC)
        return FUNCTION_ALIGNED;
    return origin->detail == WIRE_BY_REALLOC ? FUNCTION_REALLOC : FUNCTION_CALLOC;
}

/* Packs a counter set's key into one word. For a plain call of malloc, the owner key is the thread's number. For any
 * other, it is a number from `owner_keys`. Owner keys that need more than 21 bits share counters with earlier ones. */
static inline uint64_t counter_table_pack_key(const struct origin *origin, uint32_t owner_key, uint64_t size)
{
    enum { FUNCTION_SHIFT = 8, OWNER_SHIFT = FUNCTION_SHIFT + FUNCTION_BITS };

    return (uint64_t)origin->stack_id << 32 | owner_key << OWNER_SHIFT | origin_function(origin) << FUNCTION_SHIFT |
           size_class_of(size);
}
