/* What every build of the tracer needs to know about x86-64. */
#pragma once

#include <string.h>
#include <ucontext.h>

#include "tracer/system/compiler.h"
#include "wire/records.h"

/* The code that a signal handler returns to, which calls rt_sigreturn. */
#define CPU_SIGNAL_RETURN_BYTES 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05

/* The kernel does not provide that code on this CPU, so each handler has to name a restorer. */
enum { CPU_SIGNAL_HAS_RESTORER = 0x04000000 };
HIDDEN void cpu_signal_restorer(void);
#define CPU_SIGNAL_RESTORER_CODE                               \
    ".pushsection .text\n"                                     \
    "    .globl cpu_signal_restorer\n"                         \
    "    .hidden cpu_signal_restorer\n"                        \
    "    .type cpu_signal_restorer, @function\n"               \
    "cpu_signal_restorer:\n"                                   \
    "    mov $15, %rax\n"                                      \
    "    syscall\n"                                            \
    "    .size cpu_signal_restorer, . - cpu_signal_restorer\n" \
    ".popsection\n"

/* Copies the registers and the stack pointer of a thread that a signal has interrupted. */
static inline void cpu_read_context(const ucontext_t *context, struct wire_parked *parked)
{
    enum { RED_ZONE = 128 };
    const mcontext_t *machine = &context->uc_mcontext;

    parked->lowest_used = (uintptr_t)machine->gregs[REG_RSP] - RED_ZONE;
    memcpy(parked->registers, machine->gregs, REG_RIP * sizeof(uint64_t));
    memcpy(parked->registers + REG_RIP, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm);
}

/* Below this many bytes, the string instructions take longer to start than a loop takes to finish. */
#define CPU_LONG_RUN 256

ALWAYS_INLINE void cpu_copy_upwards(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

ALWAYS_INLINE void cpu_fill(void *start, int byte, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(byte) : "memory");
}

/* Reads the TSC without waiting for earlier instructions. */
#define CPU_UNFENCED_TSC() __builtin_ia32_rdtsc()

/* Returns 0, but only once `value` is known. A load whose address adds the result cannot run ahead of `value`. */
ALWAYS_INLINE uint64_t cpu_zero_after(uint64_t value)
{
    __asm__("and $0, %0" : "+r"(value));
    return value;
}
