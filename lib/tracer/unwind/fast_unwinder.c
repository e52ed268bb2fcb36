/* The fast unwinder: it steps frames by their cached rules until the walk meets the thread's previous stack.
 *
 * A walk depends only on a frame's return address, SP and BP, and on the words that it then reads. The unwinder keeps a
 * list of those words with their addresses. Once a frame matches and every word beyond it still holds its value,
 * walking on would give the same frames, so they are reused. The loads of those words do not wait for each other, which
 * makes them nearly free. They are made in the order of a walk, so none is made that a walk would not make. Return
 * addresses are never rewritten. */
#include "tracer/unwind/unwinder.h"

#include "tracer/python/stack.h"
#include "tracer/session.h"
#include "tracer/unwind/general_walk.h"
#include "tracer/unwind/plain_libunwind.h"
#include "tracer/unwind/private_libunwind.h"
#include "tracer/unwind/rule_cache.h"

enum { WORD = 8, CHECKS_PER_FRAME = 3, NEARBY = 64 * SMALLEST_PAGE, FARTHEST = 16384 * SMALLEST_PAGE };

/* With MEMTRACK_SELF_CHECK=1, every stack is compared with plain libunwind's, and the region counts the differences.
 * The stack is rebuilt from the changes, as the daemon does it, so that the changes are checked too. */
struct self_check {
    uint64_t rebuilt[WIRE_MAX_FRAMES]; /* outermost first */
    uint64_t expected[WIRE_MAX_FRAMES + PLAIN_LIBUNWIND_OWN_FRAMES + 1];
};

struct unwinder {
    uint32_t depth;
    uint32_t unloads;
    struct readable stack;
    /* The previous stack, outermost first, after a sentinel that matches no frame. */
    struct kept_frame kept[WIRE_MAX_FRAMES + 1];
    struct check checks[WIRE_MAX_FRAMES * CHECKS_PER_FRAME];
    /* The frames of this walk, innermost first. */
    uint64_t added[WIRE_MAX_FRAMES];
    struct step steps[WIRE_MAX_FRAMES];
    struct python_stack python;
    struct self_check self_check;
};

const size_t unwinder_size = sizeof(struct unwinder);

static _Atomic uint32_t unloads;

bool unwind_start(int library)
{
    return library >= 0 && private_libunwind_load(library);
}

bool unwind_makes_own_calls(void)
{
    return session.self_check;
}

static void drop_previous_stack(struct unwinder *unwinder)
{
    unwinder->depth = 0;
    unwinder->kept[0].registers.sp = UINTPTR_MAX;
}

bool unwinder_saw_python(const struct unwinder *unwinder)
{
    return unwinder->python.depth;
}

void unwinder_reset(struct unwinder *unwinder)
{
    drop_previous_stack(unwinder);
    unwinder->stack = (struct readable){0};
    python_stack_reset(&unwinder->python);
}

void unwind_forget(struct range range, bool unloaded)
{
    rule_cache_forget(range, unloaded);
    plain_libunwind_forget(range, unloaded);
    if (unloaded)
        unloads++;
}

ALWAYS_INLINE const uintptr_t *slot_at(uintptr_t base, intptr_t offset)
{
    return (const uintptr_t *)(base + (uintptr_t)offset);
}

ALWAYS_INLINE const uintptr_t *bp_slot(union rule rule, uintptr_t bp, uintptr_t cfa)
{
    return slot_at(rule.kind == RULE_THROUGH_BP ? bp : cfa, rule.bp_offset);
}

/* Grows the range up to `end`, unless there is a hole on the way or it is implausibly far. */
static COLD bool readable_extend(struct readable *readable, uintptr_t end)
{
    if (end > readable->end && end - readable->end > FARTHEST)
        return false;
    while (readable->end < end && system_can_read(readable->end))
        readable->end += SMALLEST_PAGE;
    return readable->end >= end;
}

/* Makes the range include the page of `sp`, which is in use. */
static COLD void readable_enter(struct readable *readable, uintptr_t sp)
{
    struct readable known = *readable;

    readable->start = sp & ~(uintptr_t)(SMALLEST_PAGE - 1);
    readable->end = readable->start + SMALLEST_PAGE;
    /* If the old range lies just above, this is the same stack grown deeper, and the old range is still readable. */
    if (known.start - readable->start <= NEARBY && readable_extend(readable, known.start) && known.end > readable->end)
        readable->end = known.end;
}

ALWAYS_INLINE bool can_read_up_to(struct unwinder *unwinder, uintptr_t end)
{
    return LIKELY(end <= unwinder->stack.end) || readable_extend(&unwinder->stack, end);
}

/* Moves to the caller. Fails where the rule leads off the stack. */
ALWAYS_INLINE bool apply_rule(struct unwinder *unwinder, union rule rule, struct registers *now)
{
    uintptr_t cfa = (rule.kind == RULE_FROM_SP ? now->sp : now->bp) + (uintptr_t)(intptr_t)rule.cfa_offset;

    if (UNLIKELY(rule.kind == RULE_THROUGH_BP)) {
        if (cfa < now->sp || now->bp > UINTPTR_MAX - WORD || !can_read_up_to(unwinder, now->bp + WORD))
            return false;
        cfa = *slot_at(cfa, 0);
    }
    const uintptr_t *saved_bp = rule.saves_bp ? bp_slot(rule, now->bp, cfa) : slot_at(cfa, CPU_RETURN_ADDRESS_OFFSET);
    if (UNLIKELY(cfa <= now->sp || (uintptr_t)saved_bp < now->sp || !can_read_up_to(unwinder, cfa)))
        return false;
    uintptr_t bp = *saved_bp;
    *now = (struct registers){*slot_at(cfa, CPU_RETURN_ADDRESS_OFFSET), cfa, rule.saves_bp ? bp : now->bp};
    return true;
}

/* Makes the new frames part of the previous stack, from the outermost in. This is hot, so it avoids branches: the check
 * of the saved BP is always written, and kept only if it is needed. */
ALWAYS_INLINE void keep_frames(struct unwinder *unwinder, uint32_t kept, uint32_t count)
{
    struct kept_frame *frame = &unwinder->kept[kept];
    struct check *check = &unwinder->checks[frame->check_count];
    struct registers outer = frame->registers;
    bool needs_bp = frame->needs_bp;

    unwinder->depth = kept + count;
    while (count--) {
        struct step step = unwinder->steps[count];

        if (LIKELY(rule_leads_to_caller(step.rule))) {
            *check = (struct check){bp_slot(step.rule, step.bp, outer.sp), outer.bp};
            check += step.rule.saves_bp & needs_bp;
            *check++ = (struct check){slot_at(outer.sp, CPU_RETURN_ADDRESS_OFFSET), outer.ip};
            if (UNLIKELY(step.rule.kind == RULE_THROUGH_BP))
                *check++ = (struct check){slot_at(step.bp, step.rule.cfa_offset), outer.sp};
            needs_bp = (step.rule.kind != RULE_FROM_SP) | (needs_bp & !step.rule.saves_bp);
        }
        outer = (struct registers){unwinder->added[count], step.sp, step.bp};
        *++frame = (struct kept_frame){outer, (uint32_t)(check - unwinder->checks), needs_bp};
    }
}

/* Returns a stack that is cut or has an irregular frame. Nothing of it is reused, but the merge with Python's frames
 * still needs its stack pointers. */
static struct stack_change whole_stack(struct unwinder *unwinder, uint32_t count)
{
    for (uint32_t index = 0; index < count; index++) {
        uint64_t ip = unwinder->added[index];

        unwinder->kept[count - index].registers =
            (struct registers){ip, ip < WIRE_MARKER_COUNT ? UINTPTR_MAX : unwinder->steps[index].sp, 0};
    }
    drop_previous_stack(unwinder);
    return (struct stack_change){unwinder->added, count, 0};
}

ALWAYS_INLINE struct stack_change walk(struct unwinder *unwinder, const struct call *call, struct registers now)
{
    const struct kept_frame *candidate = &unwinder->kept[unwinder->depth];
    uint32_t count = 0;
    uint32_t kept = 0;

    for (;;) {
        while (candidate->registers.sp < now.sp)
            candidate--;
        if (candidate->registers.sp == now.sp && candidate->registers.ip == now.ip &&
            (!candidate->needs_bp || candidate->registers.bp == now.bp) &&
            (uint32_t)(candidate - unwinder->kept) + count <= WIRE_MAX_DEPTH) {
            uint32_t changed = find_changed_word(unwinder->checks, candidate->check_count);

            if (!changed) {
                kept = (uint32_t)(candidate - unwinder->kept);
                break;
            }
            while (candidate->check_count >= changed)
                candidate--;
        }
        if (UNLIKELY(count == WIRE_MAX_DEPTH)) {
            unwinder->added[count++] = WIRE_FRAME_CUT;
            return whole_stack(unwinder, count);
        }
        union rule rule = rule_cache_find(now.ip);
        unwinder->added[count] = now.ip;
        unwinder->steps[count++] = (struct step){now.sp, now.bp, rule};
        if (LIKELY(rule_leads_to_caller(rule)) && LIKELY(apply_rule(unwinder, rule, &now)))
            continue;
        if (rule.kind == RULE_NO_DATA) {
            unwinder->added[count] = WIRE_FRAME_NO_DATA;
            unwinder->steps[count++] = (struct step){.sp = UINTPTR_MAX, .rule = rule};
        } else if (rule.kind != RULE_END) {
            return whole_stack(unwinder, general_walk(call, unwinder->stack, unwinder->added, unwinder->steps));
        }
        break;
    }
    keep_frames(unwinder, kept, count);
    return (struct stack_change){unwinder->added, count, kept};
}

static NOINLINE void self_check_compare(struct self_check *check, const struct call *call, struct stack_change change)
{
    size_t depth = change.kept + change.added_count;

    for (size_t index = 0; index < change.added_count; index++)
        check->rebuilt[depth - 1 - index] = change.added[index];
    uint64_t outermost = check->rebuilt[0];
    size_t frames = outermost < WIRE_MARKER_COUNT ? depth - 1 : depth;
    /* One frame more shows whether the stack goes on, except past code with no unwind data, where libunwind guesses. */
    size_t found =
        plain_libunwind_capture(call, check->expected, outermost == WIRE_FRAME_NO_DATA ? frames : frames + 1);
    if (!found)
        return;
    if (found > frames && check->expected[frames] == WIRE_FRAME_NONE)
        found--;
    bool is_same = found == (outermost == WIRE_FRAME_CUT ? frames + 1 : frames);
    for (size_t index = 0; is_same && index < frames; index++)
        is_same = check->rebuilt[depth - 1 - index] == check->expected[index];
    session.region->status.stacks_checked++;
    if (!is_same)
        session.region->status.stacks_different++;
}

struct stack_change unwinder_capture(struct unwinder *unwinder, const struct call *call, struct thread *thread)
{
    struct registers caller = {call->caller, (uintptr_t)(call->frame + CPU_FRAME_WORDS),
                               call->frame[CPU_FRAME_SAVED_BP]};
    uint32_t unloads_now = atomic_load_explicit(&unloads, memory_order_relaxed);

    if (UNLIKELY(unwinder->unloads != unloads_now)) {
        unwinder->unloads = unloads_now;
        drop_previous_stack(unwinder);
    }
    if (UNLIKELY((uintptr_t)call->frame - unwinder->stack.start >= unwinder->stack.end - unwinder->stack.start))
        readable_enter(&unwinder->stack, (uintptr_t)call->frame);
    struct stack_change change = walk(unwinder, call, caller);
    if (UNLIKELY(session.self_check))
        self_check_compare(&unwinder->self_check, call, change);
    if (python_is_wanted(&unwinder->python))
        return python_stack_merge(&unwinder->python, unwinder->kept + 1, change, call, thread);
    return change;
}
