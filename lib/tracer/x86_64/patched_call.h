/* The way from a patched function into the hooks. */
#pragma once

#include "tracer/system.h"
#include "wire/patch.h"

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct patched_function {
    any_function *original; /* its trampoline */
    uintptr_t entry;
    struct wire_signature signature;
    uint8_t heap;
    bool needs_care;
};

/* A patch's stub runs `push %rbp; mov %rsp, %rbp`, pushes the address of its patched_function, and jumps to one of
 * these. The second keeps the vector registers too. */
HIDDEN void patched_call_enter(void);
HIDDEN void patched_call_enter_carefully(void);
