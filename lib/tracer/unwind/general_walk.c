#include "tracer/unwind/general_walk.h"

#include <string.h>

#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/system/lock.h"
#include "tracer/unwind/private_libunwind.h"
#include "tracer/unwind/unwinder.h"

enum { MAX_OWN_FRAMES = 16 };

struct live_source {
    struct walk_source source;
    struct readable stack;
    uintptr_t other_page; /* the last page outside `stack` that was found readable */
};

static bool can_read(struct live_source *live, uintptr_t address)
{
    uintptr_t page = address & ~(uintptr_t)(SMALLEST_PAGE - 1);

    if ((address >= live->stack.start && address < live->stack.end) || (page && page == live->other_page))
        return true;
    if (!system_can_read(page))
        return false;
    live->other_page = page;
    return true;
}

static bool read_live(struct walk_source *source, unw_word_t address, unw_word_t *value)
{
    struct live_source *live = (struct live_source *)source;

    if (!can_read(live, address) || !can_read(live, address + sizeof *value - 1))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}

static uint32_t collect(const struct call *call, uint64_t *frames, struct step *steps)
{
    uintptr_t caller_sp = (uintptr_t)(call->frame + CPU_FRAME_WORDS);
    enum step_result result = STEP_MOVED;
    bool interrupted = false;
    uint32_t count = 0;

    for (int own = 0; result == STEP_MOVED && private_libunwind_register(UNW_REG_SP) != caller_sp; own++)
        result = own < MAX_OWN_FRAMES ? private_libunwind_step() : STEP_FAILED;
    if (result != STEP_MOVED) {
        steps[count].sp = caller_sp;
        frames[count++] = call->caller;
        result = STEP_FAILED;
    }
    while (result == STEP_MOVED && count < WIRE_MAX_DEPTH) {
        uintptr_t address = private_libunwind_register(UNW_REG_IP);

        steps[count].sp = private_libunwind_register(UNW_REG_SP);
        frames[count++] = interrupted ? address + 1 : address;
        result = private_libunwind_step();
        /* A step succeeds only from code in a module, so the code at `address` can be read. */
        interrupted = result == STEP_MOVED && system_is_signal_return(address);
    }
    if (result != STEP_END)
        frames[count++] = result == STEP_MOVED ? WIRE_FRAME_CUT : WIRE_FRAME_NO_DATA;
    return count;
}

/* Guarded by the lock. This is static so that it takes no room on the program's stack, which may be small. */
static struct walk {
    struct live_source live;
    const struct call *call;
    uint64_t *frames;
    struct step *steps;
    uint32_t count;
} walk;

static void walk_from_hook(void *unused UNUSED)
{
    private_libunwind_begin(&walk.live.source);
    walk.count = collect(walk.call, walk.frames, walk.steps);
}

COLD uint32_t general_walk(const struct call *call, struct readable stack, uint64_t *frames, struct step *steps)
{
    KEEP_ERRNO;

    HOLD_LOCK;
    walk = (struct walk){
        .live = {.source.read = read_live, .stack = stack}, .call = call, .frames = frames, .steps = steps};
    cpu_save_registers(walk.live.source.registers);
    own_stack_run(walk_from_hook, NULL);
    return walk.count;
}

static void walk_to_program(void *context)
{
    struct wire_parked *thread = context;
    struct range tracer = module_list_range((uintptr_t)unwind_to_program);

    private_libunwind_begin(&walk.live.source);
    memcpy(thread->registers, walk.live.source.registers, sizeof walk.live.source.registers);
    for (int depth = 0; depth < MAX_OWN_FRAMES; depth++) {
        uintptr_t address = thread->registers[CPU_REGISTER_IP];

        if ((!range_contains(tracer, address) && !range_contains(allocator_code_libc, address)) ||
            private_libunwind_step() != STEP_MOVED)
            break;
        for (int number = 0; number < CPU_REGISTER_COUNT; number++)
            thread->registers[number] = private_libunwind_register(number);
    }
}

COLD void unwind_to_program(struct wire_parked *thread)
{
    walk = (struct walk){.live.source.read = read_live};
    cpu_save_registers(walk.live.source.registers);
    own_stack_run(walk_to_program, thread);
    thread->lowest_used = thread->registers[CPU_REGISTER_SP];
}
