/* A reference from a block or a root to an address, and how far it can be believed. */
#pragma once

#include <stdint.h>

enum reference_kind {
    /* It accounts for exactly one in the reference count of the Python object that it leads to, and the cycle collector
     * sees it. Garbage is told by these, so a borrowed or weak pointer must never be one. */
    REFERENCE_COUNTED,
    /* It is known to keep its target, but is not counted: from an object to its own array, or from a running frame. */
    REFERENCE_CERTAIN,
    /* A word that may be a pointer. It is ignored if it leads to an object whose count the first kind explains. */
    REFERENCE_POSSIBLE,
    /* A word that is probably stale or is no pointer. It counts only if nothing better leads to its target. */
    REFERENCE_DOUBTFUL,
};

/* `target` may be any value; the visitor finds out whether it is in a block. */
typedef void reference_visitor(void *context, uint64_t target, enum reference_kind kind);
