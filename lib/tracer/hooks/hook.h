/* Entering a hook. A hook calls hook_begin. If that returns true, the hook calls the real function and then one of the
 * functions of hook_body.h that end a call. Otherwise it only calls the real function.
 *
 * Hooks nest. Within one heap, as when reallocarray calls realloc, only the outermost call is recorded. A call that
 * comes from other code while malloc runs, as from a signal handler, is the program's own and is recorded too. A call
 * into another heap is recorded as backing: memory that the outer heap took. */
#pragma once

#include "tracer/hooks/hook_body.h"
#include "tracer/modules/module_list.h"

typedef bool hook_slow_path(struct call *call, const void *freed);
hook_slow_path hook_begin_slowly;

/* Begins an outermost call on a thread that is already recording. Other calls, and the loader's, go to `slow_path`. */
ALWAYS_INLINE bool hook_begin_with(hook_slow_path *slow_path, struct call *call, const void *freed)
{
    if (UNLIKELY(thread_locals.generation != session_generation() || thread_locals.allocator_frame ||
                 range_contains(module_list_loader, call->caller)))
        return slow_path(call, freed);
    thread_locals.allocator_frame = call->frame;
    thread_locals.allocator_heap = call->heap;
    return true;
}

/* `freed` is the block that a call to free was given, and NULL for every other call. */
ALWAYS_INLINE bool hook_begin(struct call *call, const void *freed)
{
    return hook_begin_with(hook_begin_slowly, call, freed);
}

/* Code outside all hooks can call this, and later learn from hook_was_called whether a hook has run in between. */
ALWAYS_INLINE void hook_expect_no_call(void)
{
    if (!thread_locals.allocator_frame)
        thread_locals.allocator_heap = WIRE_MAX_HEAPS;
}

ALWAYS_INLINE bool hook_was_called(void)
{
    return thread_locals.allocator_heap != WIRE_MAX_HEAPS;
}
