/* A growable array of any type. All zeros is empty. Growing moves the items, so keep indexes, not pointers.
 * The macros evaluate `vector` more than once. */
#pragma once

#include <string.h>

#include "base/map.h"
#include "base/memory.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

static inline void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    enum { FIRST_CAPACITY = 8 };

    if (LIKELY(needed <= *capacity))
        return items;
    size_t grown = *capacity ? *capacity * 2 : FIRST_CAPACITY;
    *capacity = grown > needed ? grown : needed;
    return memory_resize(items, *capacity, item_size);
}

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

#define VECTOR_RESERVE(vector, needed) \
    ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (needed), VECTOR_ITEM_SIZE(vector)))

/* Adds one zeroed item and returns a pointer to it. */
#define VECTOR_ADD(vector)                        \
    (VECTOR_RESERVE(vector, (vector)->count + 1), \
     (__typeof__((vector)->items))memset(&(vector)->items[(vector)->count++], 0, VECTOR_ITEM_SIZE(vector)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name that is declared
#define VECTOR_EACH(item, vector) \
    for (__typeof__(*(vector)->items) *item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

/* Drops the items for which `condition`, an expression about the pointer `item`, is false. The rest keep their order.
 */
#define VECTOR_KEEP_IF(item, vector, condition)        \
    do {                                               \
        size_t kept_count = 0;                         \
        VECTOR_EACH (item, vector)                     \
            if (condition)                             \
                (vector)->items[kept_count++] = *item; \
        (vector)->count = kept_count;                  \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

/* Points to the item at `index`. If the vector is too short, zeroed items are added first. */
#define VECTOR_AT(vector, index)           \
    ({                                     \
        while ((vector)->count <= (index)) \
            VECTOR_ADD(vector);            \
        &(vector)->items[index];           \
    })

/* Points to the item that belongs to `key`, and adds a zeroed one for a new key. `numbers` is a map that is used with
 * this vector alone. */
#define VECTOR_FOR_KEY(vector, numbers, key)               \
    ({                                                     \
        uint32_t key_index = map_number(numbers, key) - 1; \
        VECTOR_AT(vector, key_index);                      \
    })

#define VECTOR_FREE(vector) (free((vector)->items), memset((vector), 0, sizeof *(vector)))

/* Frees a local vector at the end of its scope. This works because `items` is its first member. */
#define AUTO_FREE_VECTOR AUTO_FREE

/* Frees a vector of pointers, and each of them with `destroy`. */
#define VECTOR_FREE_EACH(vector, destroy) \
    do {                                  \
        VECTOR_EACH (owned, vector)       \
            destroy(*owned);              \
        VECTOR_FREE(vector);              \
    } while (0)

/* Like VECTOR_ADD, but the new item goes before the others. */
#define VECTOR_ADD_FIRST(vector)                                                                     \
    ({                                                                                               \
        VECTOR_RESERVE(vector, (vector)->count + 1);                                                 \
        memmove((vector)->items + 1, (vector)->items, (vector)->count++ * VECTOR_ITEM_SIZE(vector)); \
        memset((vector)->items, 0, VECTOR_ITEM_SIZE(vector));                                        \
        (vector)->items;                                                                             \
    })
