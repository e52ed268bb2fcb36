/* The x86-64 code through which a patched function enters the tracer.
 *
 * The jump at the start of the function leads to a stub, and the stub to one of the entries below. An entry saves the
 * registers, so that a hook written in C can run before and after the real function. */
#pragma once

#include <string.h>
#include <unwind.h>

#include "tracer/patch/patched_function.h"

/* The registers as an entry saves them, below the stub's frame. The caller gets them back unchanged, apart from the
 * result. After a call that needs care (see wire/patch.h), it gets them as the real function left them. */
struct saved_call {
    uintptr_t arguments[WIRE_REGISTER_ARGUMENTS];
    uintptr_t r10;
    uintptr_t r11;
    uintptr_t result;
    const struct patched_function *function;
    uintptr_t frame[2]; /* the caller's RBP, and the return address */
    uintptr_t stack_arguments[WIRE_STACK_ARGUMENTS];
};

enum {
    CPU_SECOND_RESULT = 2, /* the index in `arguments` of RDX, in which the second word of a pair is returned */
    CPU_JUMP_OPCODE = 0xe9,
    /* Half of what a jump spans, which leaves the other half for what the moved instructions refer to. */
    CPU_TRAMPOLINE_REACH = 1 << 30,
    CPU_STUB_SIZE = 16,
};

/* The stub is followed by the address of its patched_function and that of an entry. */
#define CPU_STUB_BYTES                                                \
    0x55,                                   /* push %rbp */           \
        0x48, 0x89, 0xe5,                   /* mov %rsp, %rbp */      \
        0xff, 0x35, 0x06, 0x00, 0x00, 0x00, /* push function(%rip) */ \
        0xff, 0x25, 0x08, 0x00, 0x00, 0x00  /* jmp *enter(%rip) */

HIDDEN void patched_call_enter(void);
/* This entry keeps the vector registers too. */
HIDDEN void patched_call_enter_carefully(void);
/* Threads sleep in syscall(), so this entry passes unwatched calls straight on and leaves no frame of the tracer's. */
HIDDEN void patched_call_enter_syscall(void);

/* The program enters entry/patched_call.c here: the entries call the first, and C++ exceptions reach the second. */
HIDDEN void patched_call_dispatch(struct saved_call *saved);
HIDDEN _Unwind_Reason_Code patched_call_personality(int version, _Unwind_Action actions);

/* Calls the real function of a call that needs care, with `stack_arguments` on its stack. */
HIDDEN void patched_call_forward(struct saved_call *saved, const uintptr_t *stack_arguments);

/* Makes the function's calls keep the whole of the AVX and AVX-512 registers, and not only xmm0-15. Callers that keep
 * to the calling convention have values only in the registers for arguments. */
void cpu_keep_vectors(struct patched_function *function, bool keeps_to_convention);

/* Whether the instruction before `return_address` is a call that names `entry` itself. */
static inline bool cpu_is_direct_call(uintptr_t return_address, uintptr_t entry)
{
    enum { CALL_SIZE = 5, CALL_OPCODE = 0xe8 };
    const uint8_t *instruction = (const uint8_t *)return_address - CALL_SIZE;
    int32_t displacement = 0;

    memcpy(&displacement, instruction + 1, sizeof displacement);
    return *instruction == CALL_OPCODE && return_address + (uintptr_t)(intptr_t)displacement == entry;
}

/* Writes an instruction's 32-bit displacement. Returns false if `to` is out of its reach. */
static inline bool cpu_put_displacement(uint8_t *place, uintptr_t from, uintptr_t to)
{
    int32_t displacement = (int32_t)(to - from);

    memcpy(place, &displacement, sizeof displacement);
    return from + (uintptr_t)(intptr_t)displacement == to;
}

/* Assembles the WIRE_JUMP_SIZE bytes of a jump that will stand at `from`. Returns false if `to` is out of reach. */
static inline bool cpu_put_jump(uint8_t *jump, uintptr_t from, uintptr_t to)
{
    jump[0] = CPU_JUMP_OPCODE;
    return cpu_put_displacement(jump + 1, from + WIRE_JUMP_SIZE, to);
}

/* One store, which is atomic at any alignment as long as the word lies within one cache line. */
static inline void cpu_store_code(uintptr_t address, uint64_t word)
{
    __asm__ volatile("mov %0, (%1)" : : "r"(word), "r"(address) : "memory");
}
