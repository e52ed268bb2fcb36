#include "inject/x86_64/jumps.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>

#include "inject/x86_64/world.h"

enum {
    SIGNAL_FRAME_REACH = 1 << 15, /* how far below a handler's stack pointer its frame is looked for */
    USER_CODE_SEGMENT = 0x33,
};

struct patching {
    struct world world;
    struct loan *loan;
    struct wire_patch *patches;
    size_t patch_count;
};

/* Where a thread at `address` has to go on once the jumps are written. */
static uint64_t moved_address(const struct patching *patching, uint64_t address)
{
    for (const struct wire_patch *patch = patching->patches; patch < patching->patches + patching->patch_count;
         patch++) {
        uint64_t offset = address - patch->entry;

        if (offset && offset < WIRE_JUMP_SIZE && !patch->refusal && patch->moved_to[offset] != WIRE_NOT_AN_INSTRUCTION)
            return patch->trampoline + patch->moved_to[offset];
    }
    return address;
}

static bool is_outside_jumps(const struct world *threads, uint64_t address)
{
    return moved_address((const struct patching *)threads, address) == address;
}

static void write_jump(const struct patching *patching, struct wire_patch *patch)
{
    uint8_t code[sizeof patch->moved];
    long word = 0;

    if (!target_read(patching->loan->target, patch->entry, code, MAX(patch->moved_size, sizeof word)) ||
        memcmp(code, patch->moved, patch->moved_size) != 0) {
        patch->refusal = WIRE_REFUSAL_CHANGED;
        return;
    }
    memcpy(code, patch->jump, WIRE_JUMP_SIZE);
    memcpy(&word, code, sizeof word);
    if (ptrace(PTRACE_POKETEXT, patching->loan->tracee.tid, (void *)patch->entry, (void *)word) != 0)
        patch->refusal = WIRE_REFUSAL_PROTECTED;
}

/* A thread in a signal handler has its place saved on its stack: RIP, the flags, and then the code segment. */
static void move_saved_places(const struct patching *patching, uint64_t stack_pointer)
{
    static uint64_t words[SIGNAL_FRAME_REACH / sizeof(uint64_t)];
    const struct target *target = patching->loan->target;
    uint64_t start = stack_pointer & ~(uint64_t)(sizeof *words - 1);
    ssize_t size = pread(target->memory, words, sizeof words, (off_t)start);

    for (size_t index = 0; size > 0 && index + 2 < (size_t)size / sizeof *words; index++) {
        uint64_t moved = (uint16_t)words[index + 2] == USER_CODE_SEGMENT ? moved_address(patching, words[index]) : 0;

        if (moved && moved != words[index])
            target_write(target, start + index * sizeof *words, &moved, sizeof moved);
    }
}

bool jumps_write(struct loan *loan, struct wire_patch *patches, size_t count, struct error *error)
{
    struct patching patching = {
        {.pid = loan->target->pid, .spared = loan->tracee.tid, .may_stay = is_outside_jumps}, loan, patches, count};

    if (!world_stop(&patching.world, error)) {
        world_deinit(&patching.world);
        return false;
    }
    for (size_t index = 0; index < count; index++)
        if (!patches[index].refusal)
            write_jump(&patching, &patches[index]);
    loan->registers.rip = moved_address(&patching, loan->registers.rip);
    VECTOR_EACH (thread, &patching.world.threads) {
        if (thread->state != TRACEE_STOPPED)
            continue;
        thread->registers.rip = moved_address(&patching, thread->registers.rip);
        move_saved_places(&patching, thread->registers.rsp);
    }
    world_deinit(&patching.world);
    return true;
}
