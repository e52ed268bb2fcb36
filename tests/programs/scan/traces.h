/* Leaving stale pointers on a stack on purpose, and leaving none. */
#pragma once

#include "../scenario.h"

enum { DEEP_WORDS = 1 << 11, SCRUBBED_BYTES = 1 << 15 };

/* The copy lies deeper than the frames of the calls that follow. */
static NOINLINE __attribute__((unused)) void leave_in_dead_frame(void *block)
{
    void *frame[DEEP_WORDS];

    frame[0] = block;
    keep(frame);
}

/* Wipes the dead frames below the caller's. */
static NOINLINE __attribute__((unused)) void scrub_stack(void)
{
    char dead_frames[SCRUBBED_BYTES];

    memset(dead_frames, 0, sizeof dead_frames);
    keep(dead_frames);
}

/* Wipes the registers that a call may change. */
static inline void scrub_registers(void)
{
#ifdef __x86_64__
    __asm__ volatile(".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\nxor %%\\r, %%\\r\n.endr\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\npxor %%xmm\\n, %%xmm\\n\n.endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#endif
}
