#include "inject/x86_64/stub.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/text.h"
#include "process/maps.h"

enum {
    ROOM_SIZE = 272,
    MARGIN_SIZE = 32, /* of zeros before the room, so that it is not the end of a table */
};

/* The assembler fails here if the stub outgrows ROOM_SIZE. */
__asm__(WIRE_STUB_CODE ".pushsection .text\n.org stub_start + 272\n.popsection\n");

extern const uint8_t stub_start[], stub_end[];

/* Modules that are never unloaded. The code of each is padded with zeros to the end of a page. */
static const char *const hosts[] = {"[vdso]", "ld-linux", "ld-2.", "libc.so", "libc-2."};

static size_t stub_size(void)
{
    return (uintptr_t)stub_end - (uintptr_t)stub_start;
}

bool thread_read(int32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    struct iovec theirs = {(void *)address, size};

    return process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static uint64_t find_in_tracer(int32_t tid, const struct process_mapping *code)
{
    size_t size = code->end - code->start;
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, size, 1);

    if (!thread_read(tid, code->start, bytes, size))
        return 0;
    const uint8_t *found = memmem(bytes, size, stub_start, stub_size());
    return found ? code->start + (uint64_t)(found - bytes) : 0;
}

/* The padding may already have the stub, or the part of it that an injector wrote before it was killed. */
static uint64_t write_to_padding(int32_t tid, const struct process_mapping *code)
{
    uint64_t wanted[(MARGIN_SIZE + ROOM_SIZE) / sizeof(uint64_t)] = {0};
    uint64_t found[ARRAY_LENGTH(wanted)];
    uint64_t start = code->end - sizeof wanted;

    memcpy((uint8_t *)wanted + MARGIN_SIZE, stub_start, stub_size());
    if (!thread_read(tid, start, found, sizeof found))
        return 0;
    for (size_t index = 0; index < ARRAY_LENGTH(wanted); index++)
        if (found[index] && found[index] != wanted[index])
            return 0;
    for (size_t index = 0; index < ARRAY_LENGTH(wanted); index++)
        if (found[index] != wanted[index] &&
            ptrace(PTRACE_POKETEXT, tid, (void *)(start + index * sizeof *wanted), (void *)wanted[index]) != 0)
            return 0;
    return start + MARGIN_SIZE;
}

static bool is_code_of(const struct process_mapping *mapping, const char *name)
{
    return (mapping->protection & PROT_EXEC) && !mapping->shared && text_starts_with(basename(mapping->path), name);
}

uint64_t stub_provide(int32_t tid)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    uint64_t stub = 0;

    process_maps_read(&maps, tid);
    VECTOR_EACH (mapping, &maps.mappings)
        if (!stub && (is_code_of(mapping, "libmemtrack") || is_code_of(mapping, "memfd:libmemtrack")))
            stub = find_in_tracer(tid, mapping);
    for (size_t index = 0; index < ARRAY_LENGTH(hosts); index++)
        VECTOR_EACH (mapping, &maps.mappings)
            if (!stub && is_code_of(mapping, hosts[index]))
                stub = write_to_padding(tid, mapping);
    return stub;
}

uint64_t stub_address(uint64_t stub, const uint8_t *label)
{
    return stub + ((uintptr_t)label - (uintptr_t)stub_start);
}

bool stub_is_at(int32_t tid, uint64_t address, const uint8_t *label)
{
    uint8_t code[ROOM_SIZE];

    return thread_read(tid, address - stub_address(0, label), code, stub_size()) &&
           memcmp(code, stub_start, stub_size()) == 0;
}

#define COPY_GENERAL_REGISTERS(to, from) \
    do {                                 \
        (to)->rax = (from)->rax;         \
        (to)->rbx = (from)->rbx;         \
        (to)->rcx = (from)->rcx;         \
        (to)->rdx = (from)->rdx;         \
        (to)->rsi = (from)->rsi;         \
        (to)->rdi = (from)->rdi;         \
        (to)->rbp = (from)->rbp;         \
        (to)->r8 = (from)->r8;           \
        (to)->r9 = (from)->r9;           \
        (to)->r10 = (from)->r10;         \
        (to)->r11 = (from)->r11;         \
        (to)->r12 = (from)->r12;         \
        (to)->r13 = (from)->r13;         \
        (to)->r14 = (from)->r14;         \
        (to)->r15 = (from)->r15;         \
        (to)->rip = (from)->rip;         \
    } while (0)

uint64_t stub_push_frame(int32_t tid, const struct user_regs_struct *registers, uint64_t signal_mask)
{
    struct wire_stub_frame frame = {.signal_mask = signal_mask, .flags = registers->eflags};
    uint64_t address = registers->rsp - RED_ZONE - sizeof frame;
    struct iovec ours = {&frame, sizeof frame};
    struct iovec theirs = {(void *)address, sizeof frame};

    COPY_GENERAL_REGISTERS(&frame, registers);
    /* Only ptrace makes the main thread's stack grow, but it would also write to a guard page. */
    ptrace(PTRACE_PEEKDATA, tid, (void *)address, NULL);
    return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == sizeof frame ? address : 0;
}

bool stub_pop_frame(int32_t tid, struct user_regs_struct *registers)
{
    struct wire_stub_frame frame;

    if (!thread_read(tid, registers->rsp, &frame, sizeof frame))
        return false;
    COPY_GENERAL_REGISTERS(registers, &frame);
    registers->eflags = frame.flags;
    registers->rsp += sizeof frame + RED_ZONE;
    return true;
}
