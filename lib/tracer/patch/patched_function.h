/* What a hook knows about the patched function that was called. The CPU's entry code reads the first four fields. */
#pragma once

#include "tracer/system/compiler.h"
#include "wire/patch.h"

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct patched_function {
    any_function *original; /* the trampoline, which behaves as the function did before it was patched */
    uint32_t vector_state;  /* the CPU's bits for the wide vector registers in which callers may have values */
    uint32_t vector_bytes;  /* the room that is needed to save those registers */
    bool may_return_vector;
    uintptr_t entry;
    struct range own_library; /* calls from here are the allocator's own bookkeeping; may be empty */
    struct wire_signature signature;
    uint8_t heap;
    bool needs_care; /* see struct wire_patch */
    bool trusts_pointers;
    bool is_unusual; /* it allocates, and its result or its arguments need more work than the plain hook does */
    uintptr_t helpers[WIRE_MAX_HELPERS];
};
