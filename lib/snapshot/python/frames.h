/* The frames of Python's threads. Their locals are roots. */
#pragma once

#include "snapshot/python/frame_slots.h"

struct python_local {
    struct python_slot slot;
    uint64_t globals; /* the dict of its frame's module */
    uint32_t depth;   /* 0 in a thread's outermost frame */
};

/* All zeros is empty. */
struct python_frames {
    VECTOR(struct python_local) locals;
    VECTOR(uint64_t) threads; /* the addresses of the thread states */
    bool is_incomplete;       /* the deadline passed or a limit was reached, so some locals are missing */
};

/* Claims the memory in which the frames of threads and of greenlets lie, so that no later finder takes it for a block.
 * Marks the saved C stacks of greenlets as data. */
void python_frames_claim(struct python_heap *python);
/* Copies the locals of all threads, in place of any earlier copy. It runs while the process is held, and returns soon
 * after the deadline. */
void python_frames_capture(struct python_frames *frames, struct python_heap *python, int64_t deadline_ns);
void python_frames_deinit(struct python_frames *frames);

void python_frames_visit(const struct python_frames *frames, reference_visitor *visit, void *context);
