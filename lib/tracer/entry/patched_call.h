/* The way from a patched function into the hooks. */
#pragma once

#include "tracer/system/system.h"
#include "wire/patch.h"

typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct patched_function {
    any_function *original; /* its trampoline */
    uint32_t vector_state;  /* the XSAVE components, beyond xmm0-15, in which its callers may have values */
    uint32_t vector_bytes;  /* the size of an XSAVE area for those */
    bool may_return_vector;
    uintptr_t entry;
    struct range own_library; /* empty unless calls from its module are bookkeeping */
    struct wire_signature signature;
    uint8_t heap;
    bool needs_care;
    bool trusts_pointers;
    bool is_unusual; /* it allocates, and its result or its arguments need more than the plain hook does */
    uintptr_t helpers[WIRE_MAX_HELPERS];
};

/* Describes the function of a plan. The caller fills in `original`, `heap` and `own_library`. */
struct patched_function patched_call_describe(const struct wire_patch *plan);

/* A patch's stub runs `push %rbp; mov %rsp, %rbp`, pushes the address of its patched_function, and jumps to one of
 * these. The second keeps the vector registers too. */
HIDDEN void patched_call_enter(void);
HIDDEN void patched_call_enter_carefully(void);
/* For syscall(). Threads sleep in that, so a call that is not watched goes straight on and leaves no frame of ours. */
HIDDEN void patched_call_enter_syscall(void);
