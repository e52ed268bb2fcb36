/* Binary search for a boundary, where bsearch only finds an equal item. The tracer may include this. */
#pragma once

#include <stddef.h>

/* Of `count` sorted items, returns how many come before the boundary, which is also the index of the first that does
 * not. `comes_before` is an expression that says so of the item at `index`, a name that the macro declares:
 *
 *     size_t first_later = BINARY_SEARCH(index, count, points[index].ms <= ms); */
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is the name that is declared
#define BINARY_SEARCH(index, count, comes_before)                       \
    ({                                                                  \
        size_t search_low = 0;                                          \
        size_t search_high = (count);                                   \
        while (search_low < search_high) {                              \
            size_t index = search_low + (search_high - search_low) / 2; \
            if (comes_before)                                           \
                search_low = index + 1;                                 \
            else                                                        \
                search_high = index;                                    \
        }                                                               \
        search_low;                                                     \
    })
// NOLINTEND(bugprone-macro-parentheses)
