/* Gives each distinct byte string a dense id, from 1. All zeros is empty. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct interned {
    char *bytes; /* followed by a NUL; never moves */
    size_t size;
};

struct interner {
    VECTOR(struct interned) strings; /* the id less one is the index */
    struct map ids;
};

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* NULL has the id 0. */
uint32_t interner_add_text(struct interner *interner, const char *text);
const char *interner_text(const struct interner *interner, uint32_t id);
void interner_deinit(struct interner *interner);

/* For an interner that serves as a set: adds the text, and returns whether it was absent. */
static inline bool interner_add_new(struct interner *interner, const char *text)
{
    size_t known = interner->strings.count;

    return interner_add_text(interner, text) > known;
}
