/* The Python merge, in two steps.
 *
 * First the thread's Python frames are read. They are reused as the native ones are: the walk stops at a frame of the
 * previous stack, if every word that the older frames were read from is unchanged.
 *
 * Then they are placed among the native frames. Each call of the evaluator keeps a structure on the C stack, whose
 * address is the *anchor* of the Python frames that the call runs. The anchor lies in the evaluator's native frame, so
 * it needs no symbols to find that frame, and the Python frames become its callers. */
#include "tracer/python/stack.h"

#include "tracer/python/collector.h"
#include "tracer/record/record.h"
#include "tracer/session.h"

/* This anchor is outside all native frames, but inside a marker, whose stack pointer is UINTPTR_MAX. */
#define OUTERMOST_ANCHOR (UINTPTR_MAX - 1)

struct walk {
    uint32_t kept;  /* outer frames of the previous stack that are unchanged */
    uint32_t count; /* of the new frames, which are in `steps` */
    bool is_cut;
};

void python_stack_reset(struct python_stack *stack)
{
    stack->depth = 0;
    stack->reusable = 0;
    stack->thread = (struct python_thread){0};
}

ALWAYS_INLINE uint16_t *index_of(struct python_stack *stack, uintptr_t frame)
{
    return &stack->index[python_hash(frame, PYTHON_FRAME_INDEX_BITS)];
}

/* Whether the frame is the first that its call of the evaluator ran, so that its caller has another CFrame. */
ALWAYS_INLINE bool has_own_c_frame(const struct python_layout *layout, uintptr_t frame)
{
    return layout->c_frame_previous && (!layout->frame_is_entry || python_byte(frame, layout->frame_is_entry));
}

ALWAYS_INLINE struct python_step find_innermost(struct python_stack *stack, uintptr_t state)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t c_frame = state && layout->thread_c_frame ? python_word(state, layout->thread_c_frame) : 0;

    if (!state || (layout->thread_c_frame && !python_can_read(&stack->places, c_frame, PYTHON_C_FRAME_SIZE)))
        return (struct python_step){0};
    return (struct python_step){
        layout->thread_frame ? python_word(state, layout->thread_frame) : python_word(c_frame, layout->c_frame_frame),
        layout->c_frame_previous ? c_frame : 0,
    };
}

ALWAYS_INLINE struct walk walk_frames(struct python_stack *stack, struct python_step now)
{
    const struct python_layout *layout = &python.layout;
    uint32_t limit = stack->reusable;
    uint32_t count = 0;

    while (now.address) {
        uint32_t guess = *index_of(stack, now.address);
        const struct python_frame *candidate = &stack->frames[guess];

        if (guess <= limit && candidate->address == now.address && (!now.c_frame || candidate->anchor == now.c_frame) &&
            guess + count <= WIRE_MAX_DEPTH) {
            uint32_t changed = find_changed_word(stack->checks, candidate->check_count);

            if (!changed)
                return (struct walk){guess, count, false};
            limit = guess;
            while (stack->frames[limit].check_count >= changed)
                limit--;
        }
        if (count == WIRE_MAX_DEPTH || !python_can_read(&stack->places, now.address, PYTHON_FRAME_SIZE) ||
            (layout->c_frame_previous && !python_can_read(&stack->places, now.c_frame, PYTHON_C_FRAME_SIZE)))
            return (struct walk){0, count, count == WIRE_MAX_DEPTH};
        stack->steps[count++] = now;
        if (has_own_c_frame(layout, now.address))
            now.c_frame = python_word(now.c_frame, layout->c_frame_previous);
        now.address = python_word(now.address, layout->frame_previous);
    }
    return (struct walk){0, count, false};
}

ALWAYS_INLINE uintptr_t code_of(uintptr_t frame)
{
    return python_word(frame, python.layout.frame_code) & ~(uintptr_t)PYTHON_REFERENCE_TAGS;
}

ALWAYS_INLINE struct check *put_check(struct check *check, uintptr_t base, uintptr_t offset)
{
    *check = (struct check){(const uintptr_t *)(base + offset), python_word(base, offset)};
    return check + 1;
}

/* Fills in the frame that follows `outer`, and the checks that will show whether it has changed. */
ALWAYS_INLINE void keep_frame(struct python_stack *stack, struct python_frame *outer, struct python_step step,
                              struct thread *thread)
{
    const struct python_layout *layout = &python.layout;
    struct check *check = put_check(stack->checks + outer->check_count, step.address, layout->frame_previous);
    uint8_t owner = layout->frame_owner ? python_byte(step.address, layout->frame_owner) : 0;
    uintptr_t anchor = step.c_frame ? step.c_frame : outer->anchor;
    uint64_t id = 0;

    if (has_own_c_frame(layout, step.address))
        check = put_check(check, step.c_frame, layout->c_frame_previous);
    if (owner >= PYTHON_OWNED_BY_C) {
        /* From 3.15, the outermost frame owned by C is in the thread's state, not on the C stack, and is no anchor. */
        anchor = step.address > (uintptr_t)__builtin_frame_address(0) ? step.address : anchor;
    } else {
        uintptr_t code = code_of(step.address);
        const struct python_place *place = python_place_find(&stack->places, code, step.address, thread);

        id = place->is_early && owner != PYTHON_OWNED_BY_GENERATOR ? 0 : place->id;
        if (!layout->code_first_traceable)
            check = put_check(check, step.address, layout->frame_code);
        check = put_check(check, step.address, layout->frame_position);
    }
    uint16_t shown_count = id ? outer->shown_count + 1 : outer->shown_count;
    outer[1] = (struct python_frame){step.address, anchor, id, (uint32_t)(check - stack->checks), shown_count, 0};
    *index_of(stack, step.address) = (uint16_t)(outer + 1 - stack->frames);
}

/* Brings `stack->frames` up to date, and returns how many of them are unchanged. If a frame has gone or changed, it
 * lowers `natives_kept` to the native frames that were outside that frame. */
ALWAYS_INLINE uint32_t update_frames(struct python_stack *stack, const struct call *call, struct thread *thread,
                                     uint32_t *natives_kept)
{
    uint32_t codes_freed = atomic_load_explicit(&python.codes_freed, memory_order_relaxed);
    uintptr_t state = python.found ? python_thread_state(&stack->thread, call) : 0;

    if (state)
        python_collector_watch();
    if (UNLIKELY(state && stack->places.generation != session_generation()))
        python_places_begin(&stack->places, session_generation());
    if (UNLIKELY(stack->codes_freed != codes_freed))
        stack->reusable = 0;
    stack->codes_freed = codes_freed;
    struct walk walk = walk_frames(stack, find_innermost(stack, state));
    struct python_frame *frame = &stack->frames[walk.kept];
    if (walk.kept < stack->depth && frame[1].outer_natives < *natives_kept)
        *natives_kept = frame[1].outer_natives;
    stack->frames[0].anchor = OUTERMOST_ANCHOR;
    if (UNLIKELY(walk.is_cut))
        *++frame = (struct python_frame){.anchor = OUTERMOST_ANCHOR, .id = WIRE_FRAME_CUT, .shown_count = 1};
    while (walk.count--) /* outermost first; this form of the hot loop compiles to the fewest instructions */
        keep_frame(stack, frame++, stack->steps[walk.count], thread);
    stack->depth = (uint32_t)(frame - stack->frames);
    stack->reusable = walk.is_cut ? 0 : stack->depth;
    return walk.kept;
}

static bool has_compiled_code(struct python_stack *stack, const struct python_frame *frame)
{
    if (!frame->address || !frame->id)
        return false;
    uintptr_t code = code_of(frame->address);
    return python_can_read(&stack->places, code, python.layout.code_size) &&
           python_word(code, python.layout.code_executors);
}

/* Code that CPython's JIT has made notes its position only before it calls something that could look at the frame, so
 * what it allocates in between goes to an earlier line. Nothing says which instruction it has reached. */
static NOINLINE void warn_if_compiled(struct python_stack *stack, struct thread *thread)
{
    struct wire_problem problem = {.kind = WIRE_PROBLEM_PYTHON_JIT};

    if (!python.layout.code_executors || stack->places.has_met_jit)
        return;
    for (uint32_t depth = stack->depth; depth && !stack->places.has_met_jit; depth--)
        stack->places.has_met_jit = has_compiled_code(stack, &stack->frames[depth]);
    if (stack->places.has_met_jit)
        record_write_note(thread, WIRE_PROBLEM, &problem, sizeof problem, "", 0);
}

struct stack_change python_stack_merge(struct python_stack *stack, const struct kept_frame *natives,
                                       struct stack_change change, const struct call *call, struct thread *thread)
{
    uint32_t native_depth = change.kept + change.added_count;
    uint32_t native = change.kept;
    struct python_frame *last = &stack->frames[update_frames(stack, call, thread, &native)];
    const struct python_frame *innermost = &stack->frames[stack->depth];

    /* The JIT's code has no unwind data, so only a stack that is cut off for that reason can have run it. */
    if (UNLIKELY(native_depth && natives[0].registers.ip == WIRE_FRAME_NO_DATA))
        warn_if_compiled(stack, thread);
    /* An unchanged Python frame stays in the kept part only if the native frames around it are unchanged too. */
    while (last > stack->frames &&
           (last->outer_natives > native ||
            (last->outer_natives == native && native < native_depth && last->anchor < natives[native].registers.sp)))
        last--;
    /* The kept part also ends before any native frame that the next Python frame belongs outside of. */
    while (last < innermost && native > last->outer_natives && last[1].anchor >= natives[native - 1].registers.sp)
        native--;
    uint32_t kept = native + last->shown_count;
    uint32_t count = native_depth + innermost->shown_count - kept;
    /* The rest is merged from the outside in, and `merged` has the innermost frame first. */
    uint64_t *next = stack->merged + count;
    while (native < native_depth || last < innermost) {
        if (last < innermost && (native == native_depth || last[1].anchor >= natives[native].registers.sp)) {
            last++;
            last->outer_natives = (uint16_t)native;
            if (last->id)
                *--next = last->id;
        } else {
            *--next = natives[native++].registers.ip;
        }
    }
    return (struct stack_change){stack->merged, count, kept};
}
