/* Saves the registers of a call to a patched function, so that a hook written in C can run before and after it. */
#pragma once

#include "tracer/entry/patched_call.h"

/* The registers as the entry saves them, below the stub's frame. They are given back as they were but for the result,
 * or after a careful call as the function left them. */
struct saved_call {
    uintptr_t arguments[WIRE_REGISTER_ARGUMENTS];
    uintptr_t r10;
    uintptr_t r11;
    uintptr_t result;
    const struct patched_function *function;
    uintptr_t frame[2]; /* the caller's RBP, and the return address */
    uintptr_t stack_arguments[WIRE_STACK_ARGUMENTS];
};

/* The hook, which patched_call_enter and patched_call_enter_carefully call. */
HIDDEN void patched_call_dispatch(struct saved_call *saved);

/* Calls the real function of a careful call, with `stack_arguments` on its stack. */
HIDDEN void patched_call_forward(struct saved_call *saved, const uintptr_t *stack_arguments);

/* Makes the function's careful calls keep the whole of the AVX and AVX-512 registers, and not only xmm0-15. Callers
 * that keep to the calling convention have values only in the registers for arguments. */
void saved_call_keep_vectors(struct patched_function *function, bool keeps_to_convention);
