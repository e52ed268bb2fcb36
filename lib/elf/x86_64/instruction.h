/* Decoding one instruction. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool instruction_decode(const uint8_t *code, size_t available, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, available, instruction));
}

/* Whether it is a jump or a call that holds the distance to its target. */
static inline bool instruction_branches(const ZydisDecodedInstruction *instruction)
{
    return instruction->raw.imm[0].is_relative;
}

/* For such a branch at `position`, in the same terms. */
static inline int64_t instruction_target(const ZydisDecodedInstruction *instruction, uint64_t position)
{
    return (int64_t)position + instruction->length + instruction->raw.imm[0].value.s;
}
