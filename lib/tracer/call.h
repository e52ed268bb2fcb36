/* Where the program called a hook from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct call {
    uintptr_t caller;             /* the hook's return address */
    const uintptr_t *frame;       /* the hook's frame; lower for a call that is nested in another */
    const uintptr_t *outer_frame; /* of the hook that was inside the allocator when this call began, or NULL */
    uint64_t started;             /* the stamp before the real function, if this call is timed */
    uint8_t heap;                 /* 0 is malloc */
    uint8_t backed_heap;          /* see union wire_header */
    uint8_t detail;               /* likewise */
    uint8_t outer_heap;
    uint8_t error_number; /* why the real function failed, if it tells that by its result */
    bool is_moving;       /* a realloc has begun; see parking.h */
    bool has_released;    /* and has recorded that */
};

/* Only for use in the very function that the program called. */
#define CALL_HERE(number) \
    ((struct call){       \
        .caller = (uintptr_t)__builtin_return_address(0), .frame = __builtin_frame_address(0), .heap = (number)})
