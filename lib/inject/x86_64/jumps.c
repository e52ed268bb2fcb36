#include "inject/x86_64/jumps.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/ptrace.h>

#include "base/map.h"
#include "inject/x86_64/obstacles.h"
#include "process/proc.h"

enum {
    POLL_MS = 2,
    STOP_PATIENCE_MS = 1000,
    SIGNAL_FRAME_REACH = 1 << 15, /* how far below a handler's stack pointer its frame is looked for */
    USER_CODE_SEGMENT = 0x33,
};

struct world {
    struct loan *loan;
    struct wire_patch *patches;
    size_t patch_count;
    VECTOR(struct tracee) threads;
    struct map seen;
};

static void world_deinit(struct world *world)
{
    VECTOR_EACH (thread, &world->threads)
        tracee_release(thread);
    VECTOR_FREE(&world->threads);
    map_deinit(&world->seen);
}

/* Where a thread at `address` has to go on once the jumps are written. */
static uint64_t moved_address(const struct world *world, uint64_t address)
{
    for (const struct wire_patch *patch = world->patches; patch < world->patches + world->patch_count; patch++) {
        uint64_t offset = address - patch->entry;

        if (offset && offset < WIRE_JUMP_SIZE && !patch->refusal && patch->moved_to[offset] != WIRE_NOT_AN_INSTRUCTION)
            return patch->trampoline + patch->moved_to[offset];
    }
    return address;
}

/* A thread that cannot be woken, as in a vfork or on a dead disk, will stop before it runs any more of the program.
 * The last field of this file is where it would go on. */
static bool is_held_elsewhere(const struct world *world, int32_t tid)
{
    AUTO_FREE char *state = proc_status(tid, "State");
    AUTO_FREE char *call = state && *state == 'D' ? proc_read(tid, "syscall", NULL) : NULL;
    const char *field = call ? strrchr(call, ' ') : NULL;
    uint64_t address = field ? strtoull(field, NULL, 0) : 0;

    return !state || *state == 'Z' || (address && moved_address(world, address) == address);
}

static bool await_stop(const struct world *world, struct tracee *thread, uint64_t deadline_ns)
{
    while (tracee_wait(thread, deadline_in_ms(POLL_MS)) == TRACEE_RUNNING && !is_held_elsewhere(world, thread->tid))
        if (deadline_has_passed(deadline_ns))
            return false;
    return true;
}

static bool seize_new_threads(struct world *world, struct error *error)
{
    CLEANUP(pid_list_deinit) struct pid_list threads = {0};
    int32_t pid = world->loan->target->pid;
    struct tracee thread;

    proc_list_threads(pid, &threads);
    VECTOR_EACH (tid, &threads) {
        if (*tid == world->loan->tracee.tid || map_get(&world->seen, (uint32_t)*tid))
            continue;
        map_put(&world->seen, (uint32_t)*tid, 1);
        if (tracee_seize(&thread, *tid) || proc_status_number(*tid, "TracerPid") == getpid())
            *VECTOR_ADD(&world->threads) = (struct tracee){.tid = *tid, .state = TRACEE_RUNNING};
        else if (!is_held_elsewhere(world, *tid) && proc_status_number(*tid, "VmSize"))
            return obstacles_explain_denial(pid, error);
    }
    return true;
}

/* A thread may start another until it has stopped, so this goes on until a look finds none that is new. */
static bool stop_world(struct world *world, struct error *error)
{
    uint64_t deadline_ns = deadline_in_ms(STOP_PATIENCE_MS);

    for (size_t known = SIZE_MAX, stopped = 0; known != world->seen.count;) {
        known = world->seen.count;
        if (!seize_new_threads(world, error))
            return false;
        for (; stopped < world->threads.count; stopped++)
            if (!await_stop(world, &world->threads.items[stopped], deadline_ns))
                return error_set(error, "its thread %d would not stop; try again", world->threads.items[stopped].tid);
    }
    return true;
}

static void write_jump(const struct world *world, struct wire_patch *patch)
{
    uint8_t code[sizeof patch->moved];
    long word = 0;

    if (!target_read(world->loan->target, patch->entry, code, MAX(patch->moved_size, sizeof word)) ||
        memcmp(code, patch->moved, patch->moved_size) != 0) {
        patch->refusal = WIRE_REFUSAL_CHANGED;
        return;
    }
    memcpy(code, patch->jump, WIRE_JUMP_SIZE);
    memcpy(&word, code, sizeof word);
    if (ptrace(PTRACE_POKETEXT, world->loan->tracee.tid, (void *)patch->entry, (void *)word) != 0)
        patch->refusal = WIRE_REFUSAL_PROTECTED;
}

/* A thread in a signal handler has its place saved on its stack: RIP, the flags, and then the code segment. */
static void move_saved_places(const struct world *world, uint64_t stack_pointer)
{
    static uint64_t words[SIGNAL_FRAME_REACH / sizeof(uint64_t)];
    const struct target *target = world->loan->target;
    uint64_t start = stack_pointer & ~(uint64_t)(sizeof *words - 1);
    ssize_t size = pread(target->memory, words, sizeof words, (off_t)start);

    for (size_t index = 0; size > 0 && index + 2 < (size_t)size / sizeof *words; index++) {
        uint64_t moved = (uint16_t)words[index + 2] == USER_CODE_SEGMENT ? moved_address(world, words[index]) : 0;

        if (moved && moved != words[index])
            target_write(target, start + index * sizeof *words, &moved, sizeof moved);
    }
}

bool jumps_write(struct loan *loan, struct wire_patch *patches, size_t count, struct error *error)
{
    CLEANUP(world_deinit) struct world world = {.loan = loan, .patches = patches, .patch_count = count};

    if (!stop_world(&world, error))
        return false;
    for (size_t index = 0; index < count; index++)
        if (!patches[index].refusal)
            write_jump(&world, &patches[index]);
    loan->registers.rip = moved_address(&world, loan->registers.rip);
    VECTOR_EACH (thread, &world.threads) {
        if (thread->state != TRACEE_STOPPED)
            continue;
        thread->registers.rip = moved_address(&world, thread->registers.rip);
        move_saved_places(&world, thread->registers.rsp);
    }
    return true;
}
