/* What the fast unwinder needs to know about x86-64. BP is its name for the frame pointer. */
#pragma once

#include <elf.h>

#include "tracer/system/compiler.h"

/* DWARF's numbers for the registers, which libunwind uses too. */
enum { CPU_REGISTER_BP = 6, CPU_REGISTER_SP = 7, CPU_REGISTER_IP = 16, CPU_REGISTER_COUNT };
/* A return address lies at this offset from the caller's stack pointer. */
enum { CPU_RETURN_ADDRESS_OFFSET = -8 };
/* A hook's frame pointer leads to the caller's BP and the return address. The caller's stack begins above them. */
enum { CPU_FRAME_SAVED_BP = 0, CPU_FRAME_WORDS = 2 };

/* The relocations in libunwind's file. Those for TLS are skipped: it serves caches that the tracer never turns on. */
#define CPU_RELATIVE_RELOCATION R_X86_64_RELATIVE
#define CPU_IS_SYMBOL_RELOCATION(type) \
    ((type) == R_X86_64_64 || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_JUMP_SLOT)
#define CPU_IS_SKIPPED_RELOCATION(type)                                                       \
    ((type) == R_X86_64_NONE || (type) == R_X86_64_DTPMOD64 || (type) == R_X86_64_DTPOFF64 || \
     (type) == R_X86_64_TLSDESC)

/* Stores the registers that a walk needs. The walk starts in the function that this is inlined into. */
ALWAYS_INLINE void cpu_save_registers(uint64_t *registers)
{
    enum { RBX = 3, R12 = 12, R13, R14, R15 };

    __asm__ volatile("mov %%rbx, %0; mov %%rbp, %1; mov %%r12, %2; mov %%r13, %3; mov %%r14, %4; mov %%r15, %5;"
                     "mov %%rsp, %6; lea 0(%%rip), %%rax; mov %%rax, %7"
                     : "=m"(registers[RBX]), "=m"(registers[CPU_REGISTER_BP]), "=m"(registers[R12]),
                       "=m"(registers[R13]), "=m"(registers[R14]), "=m"(registers[R15]),
                       "=m"(registers[CPU_REGISTER_SP]), "=m"(registers[CPU_REGISTER_IP])
                     :
                     : "rax");
}

/* Returns the DTV, which is glibc's table of this thread's blocks of TLS. */
ALWAYS_INLINE const void *cpu_tls_table(void)
{
    const void *table = NULL;

    __asm__("mov %%fs:8, %0" : "=r"(table));
    return table;
}

/* Runs deep work on a stack of the tracer's own, since a hook may be called on a small one, such as a signal stack.
 * Called with the lock held: there is only one such stack, and no signal may arrive while a thread is off its signal
 * stack. Calls do not nest. */
HIDDEN void own_stack_run(void (*work)(void *context), void *context);
