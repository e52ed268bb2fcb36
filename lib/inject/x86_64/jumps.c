#include "inject/x86_64/jumps.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>

#include "inject/x86_64/stub.h"
#include "inject/x86_64/world.h"

enum { SIGNAL_FRAME_REACH = 1 << 15 }; /* how far from a handler's stack pointer its frame is looked for */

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

static void check_code(const struct patching *patching, struct wire_patch *patch)
{
    uint8_t code[sizeof patch->moved];

    if (!target_read(patching->loan->target, patch->entry, code, patch->moved_size) ||
        memcmp(code, patch->moved, patch->moved_size) != 0)
        patch->refusal = WIRE_REFUSAL_CHANGED;
}

static void write_jump(const struct patching *patching, struct wire_patch *patch)
{
    long word = 0;
    bool is_readable = target_read(patching->loan->target, patch->entry, &word, sizeof word);

    memcpy(&word, patch->jump, WIRE_JUMP_SIZE);
    if (!is_readable || ptrace(PTRACE_POKETEXT, patching->loan->tracee.tid, (void *)patch->entry, (void *)word) != 0)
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

static void move_threads(struct patching *patching)
{
    struct loan *loan = patching->loan;

    loan_move(loan, moved_address(patching, loan->registers.rip));
    move_saved_places(patching, loan->registers.rsp);
    VECTOR_EACH (thread, &patching->world.threads) {
        struct user_regs_struct registers = thread->registers;

        if (thread->state != TRACEE_STOPPED)
            continue;
        registers.rip = moved_address(patching, registers.rip);
        if (registers.rip != thread->registers.rip)
            tracee_set_registers(thread, &registers);
        move_saved_places(patching, registers.rsp);
    }
}

/* A trampoline works without its jump, so the threads are moved first. We may then die after any of the jumps. */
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
            check_code(&patching, &patches[index]);
    move_threads(&patching);
    for (size_t index = 0; index < count; index++)
        if (!patches[index].refusal)
            write_jump(&patching, &patches[index]);
    world_deinit(&patching.world);
    return true;
}
