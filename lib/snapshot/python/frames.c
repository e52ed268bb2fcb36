#include "snapshot/python/frames.h"

void python_frames_claim(struct python_heap *python UNUSED)
{
}

void python_frames_capture(struct python_frames *frames UNUSED, struct python_heap *python UNUSED,
                           int64_t deadline_ns UNUSED)
{
}

void python_frames_deinit(struct python_frames *frames UNUSED)
{
}

void python_frames_visit(const struct python_frames *frames UNUSED, reference_visitor *visit UNUSED,
                         void *context UNUSED)
{
}
