/* The unwinder for any CPU. It walks the whole stack with plain libunwind, and sends only the frames that changed. */
#include "tracer/unwind/unwinder.h"

#include <setjmp.h>
#include <string.h>

#include "tracer/unwind/plain_libunwind.h"
#include "wire/records.h"

struct unwinder {
    size_t depth;
    uint64_t previous[WIRE_MAX_FRAMES]; /* outermost first */
    uint64_t frames[WIRE_MAX_FRAMES + PLAIN_LIBUNWIND_OWN_FRAMES];
};

const size_t unwinder_size = sizeof(struct unwinder);

static _Atomic unsigned unloads;
static THREAD_LOCAL unsigned unloads_seen;

bool unwind_start(int library UNUSED)
{
    return true;
}

bool unwind_makes_own_calls(void)
{
    return true;
}

bool unwinder_saw_python(const struct unwinder *unwinder UNUSED)
{
    return false;
}

void unwinder_reset(struct unwinder *unwinder)
{
    unwinder->depth = 0;
}

struct stack_change unwinder_capture(struct unwinder *unwinder, const struct call *call, struct thread *thread UNUSED)
{
    uint64_t *frames = unwinder->frames;
    size_t depth = plain_libunwind_capture(call, frames, WIRE_MAX_FRAMES);
    size_t kept = 0;

    if (depth == WIRE_MAX_FRAMES)
        frames[WIRE_MAX_DEPTH] = WIRE_FRAME_CUT;
    if (!depth) {
        frames[depth++] = call->caller;
        frames[depth++] = WIRE_FRAME_NO_DATA;
    }
    if (unloads_seen != unloads) {
        unloads_seen = unloads;
        unwinder_reset(unwinder);
    }
    while (kept < depth && kept < unwinder->depth && unwinder->previous[kept] == frames[depth - 1 - kept])
        kept++;
    for (size_t index = kept; index < depth; index++)
        unwinder->previous[index] = frames[depth - 1 - index];
    unwinder->depth = depth;
    return (struct stack_change){frames, (uint32_t)(depth - kept), (uint32_t)kept};
}

void unwind_forget(struct range range, bool unloaded)
{
    if (unloaded)
        unloads++;
    plain_libunwind_forget(range, unloaded);
}

void unwind_to_program(struct wire_parked *thread)
{
    jmp_buf registers = {0};

    _setjmp(registers);
    memcpy(thread->registers, registers, MIN(sizeof registers, sizeof thread->registers));
    thread->lowest_used = (uintptr_t)__builtin_frame_address(0);
}
