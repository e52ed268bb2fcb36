#include "inject/jumps.h"

#include <sys/ptrace.h>

#include "inject/stopped_threads.h"

enum { SIGNAL_FRAME_DISTANCE = 1 << 15 }; /* how far above a thread's stack pointer signal frames are looked for */

struct patching {
    const struct target *target;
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

static bool is_outside_jumps(uint64_t pc, const void *patching)
{
    return moved_address(patching, pc) == pc;
}

static void check_code(const struct target *target, struct wire_patch *patch)
{
    uint8_t code[sizeof patch->moved];

    if (!target_read(target, patch->entry, code, patch->moved_size) ||
        memcmp(code, patch->moved, patch->moved_size) != 0)
        patch->refusal = WIRE_REFUSAL_CHANGED;
}

static void write_jump(const struct borrowed_thread *thread, struct wire_patch *patch)
{
    long word = 0;
    bool is_readable = target_read(thread->target, patch->entry, &word, sizeof word);

    memcpy(&word, patch->jump, WIRE_JUMP_SIZE);
    if (!is_readable || ptrace(PTRACE_POKETEXT, thread->tracee.tid, (void *)patch->entry, (void *)word) != 0)
        patch->refusal = WIRE_REFUSAL_PROTECTED;
}

/* A thread in a signal handler will return to a program counter that is saved on its stack, so that is moved too. */
static void move_saved_pcs(const struct patching *patching, const cpu_registers *registers)
{
    static uint64_t words[SIGNAL_FRAME_DISTANCE / sizeof(uint64_t)];
    uint64_t start = registers_get(registers, REGISTER_SP) & ~(uint64_t)(sizeof *words - 1);
    ssize_t size = pread(patching->target->memory, words, sizeof words, (off_t)start);
    size_t count = size > 0 ? (size_t)size / sizeof *words : 0;

    for (size_t index = 0; index < count; index++) {
        uint64_t moved =
            registers_may_be_saved_pc(words + index, count - index) ? moved_address(patching, words[index]) : 0;

        if (moved && moved != words[index])
            target_write(patching->target, start + index * sizeof *words, &moved, sizeof moved);
    }
}

static void move_thread(const struct patching *patching, struct tracee *tracee)
{
    cpu_registers registers = tracee->registers;
    uint64_t pc = registers_get(&registers, REGISTER_PC);

    registers_set(&registers, REGISTER_PC, moved_address(patching, pc));
    if (!is_outside_jumps(pc, patching))
        tracee_set_registers(tracee, &registers);
    move_saved_pcs(patching, &registers);
}

/* A trampoline works without its jump, so the threads are moved first. We can then die safely after any jump. */
bool jumps_write(struct borrowed_thread *thread, struct wire_patch *patches, size_t count, struct error *error)
{
    struct patching patching = {thread->target, patches, count};
    CLEANUP(stopped_threads_release)
    struct stopped_threads others = {.pid = thread->target->pid,
                                     .spared = thread->tracee.tid,
                                     .may_stay_asleep = is_outside_jumps,
                                     .context = &patching};

    if (!stopped_threads_stop(&others, error))
        return false;
    for (size_t index = 0; index < count; index++)
        if (!patches[index].refusal)
            check_code(thread->target, &patches[index]);
    borrowed_thread_move(thread, moved_address(&patching, registers_get(&thread->registers, REGISTER_PC)));
    move_saved_pcs(&patching, &thread->registers);
    VECTOR_EACH (tracee, &others.tracees)
        if (tracee->state == TRACEE_STOPPED)
            move_thread(&patching, tracee);
    for (size_t index = 0; index < count; index++)
        if (!patches[index].refusal)
            write_jump(thread, &patches[index]);
    return true;
}
