/* Merging a thread's Python frames into its native stack. */
#pragma once

#include "tracer/python/places.h"
#include "tracer/python/thread_state.h"
#include "tracer/unwind/kept_stack.h"
#include "tracer/unwind/unwinder.h"

enum { PYTHON_CHECKS_PER_FRAME = 4, PYTHON_FRAME_INDEX_BITS = 10 };

struct python_frame {
    uintptr_t address;
    uintptr_t anchor;     /* what its call of the evaluator has on the C stack */
    uint64_t word;        /* 0 if it is not shown */
    uint32_t check_count; /* this and the next include the frames beyond it */
    uint16_t shown_count;
    uint16_t natives_beyond;
};

struct python_step {
    uintptr_t address;
    uintptr_t c_frame;
};

/* One thread's. All zeros is empty. */
struct python_stack {
    uint32_t depth;
    uint32_t reusable; /* frames that may be matched */
    uint32_t codes_freed;
    struct python_thread thread;
    uint16_t index[1 << PYTHON_FRAME_INDEX_BITS]; /* a guess at a frame's place in `frames`, by its address */
    /* The previous stack, outermost first, after one frame that stands for none. */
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

/* The next stack may be another thread's. */
void python_stack_reset(struct python_stack *stack);
/* `natives` is the whole native stack, outermost first, and `change` how it differs from the last. Keeps errno. */
struct stack_change python_stack_merge(struct python_stack *stack, const struct kept_frame *natives,
                                       struct stack_change change, const struct call *call, struct thread *thread);
