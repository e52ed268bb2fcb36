#include "inject/stub.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/text.h"
#include "process/proc.h"

enum {
    ROOM_SIZE = 272,
    MARGIN_SIZE = 32, /* so many zeros must precede the room, to show that it is padding and not the end of a table */
};

/* The assembler fails here if the stub outgrows ROOM_SIZE. */
__asm__(WIRE_STUB_CODE ".pushsection .text\n.org stub_start + 272\n.popsection\n");

extern const uint8_t stub_start[], stub_end[];

/* The stub goes into the zeros that pad the code of one of these modules to a whole page. None is ever unloaded. */
static const char *const hosts[] = {"[vdso]", "ld-linux", "ld-2.", "libc.so", "libc-2."};

static size_t stub_size(void)
{
    return (uintptr_t)stub_end - (uintptr_t)stub_start;
}

static uint64_t find_in_tracer(int32_t tid, const struct process_mapping *code)
{
    size_t size = code->end - code->start;
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, size, 1);

    if (!proc_read_memory(tid, code->start, bytes, size))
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
    if (!proc_read_memory(tid, start, found, sizeof found))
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

    return proc_read_memory(tid, address - stub_address(0, label), code, stub_size()) &&
           memcmp(code, stub_start, stub_size()) == 0;
}

uint64_t stub_push_frame(int32_t tid, const cpu_registers *registers, uint64_t signal_mask)
{
    struct wire_stub_frame frame = registers_to_frame(registers, signal_mask);
    uint64_t address = registers_get(registers, REGISTER_SP) - cpu_traits.red_zone - sizeof frame;
    struct iovec ours = {&frame, sizeof frame};
    struct iovec theirs = {(void *)address, sizeof frame};

    /* Only ptrace makes the main thread's stack grow. It is not used to write, as it would ignore a guard page. */
    ptrace(PTRACE_PEEKDATA, tid, (void *)address, NULL);
    return process_vm_writev(tid, &ours, 1, &theirs, 1, 0) == sizeof frame ? address : 0;
}

bool stub_pop_frame(int32_t tid, cpu_registers *registers)
{
    uint64_t address = registers_get(registers, REGISTER_SP);
    struct wire_stub_frame frame;

    if (!proc_read_memory(tid, address, &frame, sizeof frame))
        return false;
    *registers = registers_from_frame(&frame);
    registers_set(registers, REGISTER_SP, address + sizeof frame + cpu_traits.red_zone);
    return true;
}
