#include "elf/instructions.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum {
    OPCODE_JUMP = 0xe9,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_SHORT_BRANCH = 0x70,
    OPCODE_LONG_BRANCH = 0x80,
    CONDITION_MASK = 0x0f,
    MODRM_JUMP_THROUGH_RIP = 0x25,
};

const bool prologue_is_supported = true;

struct trampoline {
    struct wire_patch *patch;
    bool overflowed;
};

static bool decode(const uint8_t *code, size_t available, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, available, instruction));
}

bool branch_find_next(const uint8_t *code, size_t size, struct branch *branch)
{
    ZydisDecodedInstruction instruction;

    while (branch->end < size && decode(code + branch->end, size - branch->end, &instruction)) {
        branch->end += instruction.length;
        if (instruction.raw.imm[0].is_relative) {
            branch->target = (int64_t)branch->end + instruction.raw.imm[0].value.s;
            branch->is_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
            return true;
        }
    }
    return false;
}

static void emit(struct trampoline *trampoline, const uint8_t *bytes, size_t size)
{
    struct wire_patch *patch = trampoline->patch;

    trampoline->overflowed |= patch->code_size + size > WIRE_MAX_CODE;
    if (trampoline->overflowed)
        return;
    memcpy(patch->code + patch->code_size, bytes, size);
    patch->code_size += size;
}

/* Emits an instruction whose displacement, at `offset` within it, has to reach `target`. */
static void emit_relative(struct trampoline *trampoline, const uint8_t *bytes, size_t size, size_t offset,
                          int64_t target)
{
    struct wire_patch *patch = trampoline->patch;
    uint32_t start = patch->code_size;

    emit(trampoline, bytes, size);
    trampoline->overflowed |= patch->fixup_count == WIRE_MAX_FIXUPS;
    if (!trampoline->overflowed)
        patch->fixups[patch->fixup_count++] = (struct wire_fixup){target, start + offset, patch->code_size};
}

static void emit_jump(struct trampoline *trampoline, int64_t target)
{
    emit_relative(trampoline, (const uint8_t[WIRE_JUMP_SIZE]){OPCODE_JUMP}, WIRE_JUMP_SIZE, 1, target);
}

/* A moved call returns to the original code, so that the callee can be unwound and can throw. */
static void emit_return_address(struct trampoline *trampoline, int64_t address)
{
    static const uint8_t before[] = {0x50, 0x50};                        /* push %rax; push %rax */
    static const uint8_t load[] = {0x48, 0x8d, 0x05, 0, 0, 0, 0};        /* lea address(%rip), %rax */
    static const uint8_t after[] = {0x48, 0x89, 0x44, 0x24, 0x08, 0x58}; /* mov %rax, 8(%rsp); pop %rax */

    emit(trampoline, before, sizeof before);
    emit_relative(trampoline, load, sizeof load, sizeof load - sizeof(int32_t), address);
    emit(trampoline, after, sizeof after);
}

static bool move_branch(struct trampoline *trampoline, const ZydisDecodedInstruction *instruction, int64_t end)
{
    int64_t target = end + instruction->raw.imm[0].value.s;
    uint8_t kind = instruction->opcode & ~CONDITION_MASK;
    bool is_long = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F;

    if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL)
        emit_return_address(trampoline, end);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL || instruction->mnemonic == ZYDIS_MNEMONIC_JMP) {
        emit_jump(trampoline, target);
        return true;
    }
    if (kind != (is_long ? OPCODE_LONG_BRANCH : OPCODE_SHORT_BRANCH))
        return false;
    uint8_t branch[] = {OPCODE_ESCAPE, OPCODE_LONG_BRANCH | (instruction->opcode & CONDITION_MASK), 0, 0, 0, 0};
    emit_relative(trampoline, branch, sizeof branch, sizeof branch - sizeof(int32_t), target);
    return true;
}

/* A system call or a call through a register is refused: a thread that waits in one would return into the new jump. */
static bool move_instruction(struct trampoline *trampoline, const uint8_t *code,
                             const ZydisDecodedInstruction *instruction, size_t position)
{
    bool is_call = instruction->meta.category == ZYDIS_CATEGORY_CALL;
    int64_t end = (int64_t)position + instruction->length;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

    if (instruction->meta.category == ZYDIS_CATEGORY_SYSCALL || instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT)
        return false;
    if (instruction->raw.imm[0].is_relative)
        return move_branch(trampoline, instruction, end);
    memcpy(bytes, code + position, instruction->length);
    if (!(instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)) {
        emit(trampoline, bytes, instruction->length);
        return !is_call;
    }
    if (is_call) {
        emit_return_address(trampoline, end);
        bytes[instruction->raw.modrm.offset] = MODRM_JUMP_THROUGH_RIP;
    }
    emit_relative(trampoline, bytes, instruction->length, instruction->raw.disp.offset,
                  end + instruction->raw.disp.value);
    return true;
}

static bool is_padding(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
}

/* A jump to the entry itself counts too, since it would enter the hook again on every turn of its loop. */
static bool is_jumped_into(const uint8_t *code, size_t size, size_t moved_size)
{
    for (struct branch branch = {0}; branch_find_next(code, size, &branch);)
        if (!branch.is_call && (uint64_t)branch.target < moved_size)
            return true;
    return false;
}

enum wire_refusal prologue_move(const uint8_t *code, size_t size, size_t available, struct wire_patch *patch)
{
    struct trampoline trampoline = {.patch = patch};
    ZydisDecodedInstruction instruction;
    size_t position = 0;

    memset(patch->moved_to, WIRE_NOT_AN_INSTRUCTION, sizeof patch->moved_to);
    for (; position < WIRE_JUMP_SIZE; position += instruction.length) {
        if (!decode(code + position, available - position, &instruction))
            return position < size ? WIRE_REFUSAL_IMMOVABLE : WIRE_REFUSAL_TOO_SHORT;
        if (position >= size && !is_padding(&instruction))
            return WIRE_REFUSAL_TOO_SHORT;
        patch->moved_to[position] = patch->code_size;
        if (position < size && !move_instruction(&trampoline, code, &instruction, position))
            return WIRE_REFUSAL_IMMOVABLE;
    }
    emit_jump(&trampoline, (int64_t)position);
    if (trampoline.overflowed)
        return WIRE_REFUSAL_IMMOVABLE;
    if (is_jumped_into(code, size, position < size ? position : size))
        return WIRE_REFUSAL_JUMPED_INTO;
    patch->moved_size = (uint8_t)position;
    memcpy(patch->moved, code, position);
    return WIRE_REFUSAL_NONE;
}
