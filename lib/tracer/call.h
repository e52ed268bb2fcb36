/* One call of a hook: where the program made it, and what the hook has learnt about it so far. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call {
    uintptr_t caller;             /* the hook's return address */
    const uintptr_t *frame;       /* the hook's frame, which is lower for a nested call */
    const uintptr_t *outer_frame; /* the frame of the hook that this call is nested in, or NULL */
    uint64_t started;             /* the stamp before the real function, if this call is timed */
    uint8_t heap;                 /* the heap's number on the wire; 0 is malloc */
    uint8_t backed_heap;          /* one more than the heap whose allocator made this call, or 0 */
    uint8_t detail;               /* goes into the record's header; see WIRE_FORM_SHIFT */
    uint8_t outer_heap;
    uint8_t error_number; /* the errno that the real function returned, if it returns one */
    bool is_mapping;      /* this is a call of mmap or mremap */
    bool is_moving;       /* this is a realloc of a block, which delays parking */
    bool has_released;    /* the release of that block has been recorded */
};

/* Use this only in the function that the program called, since it takes that function's frame. */
#define CALL_HERE(number) \
    ((struct call){       \
        .caller = (uintptr_t)__builtin_return_address(0), .frame = __builtin_frame_address(0), .heap = (number)})
