/* The frames of Python's threads. Their locals are roots. */
#pragma once

#include "snapshot/python/python_heap.h"
#include "snapshot/reference.h"

struct python_local {
    uint64_t object; /* its value */
    uint64_t code;   /* the code object of its frame */
    uint32_t index;  /* among the frame's locals, cells and free variables; higher for a value on the frame's stack */
    uint32_t depth;  /* 0 in a thread's outermost frame */
};

/* All zeros is empty. */
struct python_frames {
    VECTOR(struct python_local) locals;
};

/* Claims the memory in which running frames lie, so that no later finder takes it for a block. */
void python_frames_claim(struct python_heap *python);
/* Copies the locals of all threads. It runs while the process is held, and returns soon after the deadline. */
void python_frames_capture(struct python_frames *frames, struct python_heap *python, int64_t deadline_ns);
void python_frames_deinit(struct python_frames *frames);

void python_frames_visit(const struct python_frames *frames, reference_visitor *visit, void *context);
