/* Merges a thread's Python frames into its native stack, and gives the change to its previous merged stack. */
#pragma once

#include "tracer/python/places.h"
#include "tracer/python/thread_state.h"
#include "tracer/unwind/kept_stack.h"
#include "tracer/unwind/unwinder.h"

enum { PYTHON_CHECKS_PER_FRAME = 4, PYTHON_FRAME_INDEX_BITS = 10 };

struct python_frame {
    uintptr_t address;
    uintptr_t anchor;       /* the address of what its call of the evaluator keeps on the C stack */
    uint64_t id;            /* of its place, or 0 if the frame is not shown */
    uint32_t check_count;   /* of the checks for this frame and all outer ones */
    uint16_t shown_count;   /* of the frames with an id, among this one and all outer ones */
    uint16_t outer_natives; /* how many native frames were outside it in the merged stack */
};

struct python_step {
    uintptr_t address;
    uintptr_t c_frame; /* 0 from 3.12 */
};

/* One thread's previous stack, and room to work out the next. All zeros is empty. */
struct python_stack {
    uint32_t depth;
    uint32_t reusable; /* how many outer frames the next walk may reuse */
    uint32_t codes_freed;
    struct python_thread thread;
    uint16_t index[1 << PYTHON_FRAME_INDEX_BITS]; /* a guess at a frame's index in `frames`, by its address */
    /* Outermost first, from index 1. The frame at index 0 is a sentinel. */
    struct python_frame frames[WIRE_MAX_FRAMES + 1];
    struct check checks[WIRE_MAX_DEPTH * PYTHON_CHECKS_PER_FRAME];
    struct python_step steps[WIRE_MAX_DEPTH];
    uint64_t merged[WIRE_MAX_MERGED];
    struct python_places places;
};

ALWAYS_INLINE bool python_is_wanted(const struct python_stack *stack)
{
    return atomic_load_explicit(&python.found, memory_order_acquire) || stack->depth;
}

/* Forgets the previous stack, since the next may be another thread's. */
void python_stack_reset(struct python_stack *stack);
/* `natives` is the whole native stack, outermost first, and `change` is how it differs from the last. Keeps errno. */
struct stack_change python_stack_merge(struct python_stack *stack, const struct kept_frame *natives,
                                       struct stack_change change, const struct call *call, struct thread *thread);
