/* What every build of the tracer needs to know about AArch64. */
#pragma once

#include <string.h>
#include <ucontext.h>

#include "wire/records.h"

/* The code that a signal handler returns to, which calls rt_sigreturn. */
#define CPU_SIGNAL_RETURN_BYTES 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4

/* Copies the registers and the stack pointer of a thread that a signal has interrupted. */
static inline void cpu_read_context(const ucontext_t *context, struct wire_parked *parked)
{
    parked->lowest_used = context->uc_mcontext.sp;
    memcpy(parked->registers, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
}
