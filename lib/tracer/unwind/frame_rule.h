/* A frame's rule says how to step to its caller, using only the stack pointer (SP) and the frame pointer (BP).
 *
 * It is worked out by running the function's DWARF call frame program. libunwind takes five times as long for that, and
 * cannot be made to show a rule that loads the CFA. Whatever is unusual is called irregular, and left to libunwind. */
#pragma once

#include "tracer/modules/module_headers.h"

/* The CFA (canonical frame address) is the caller's stack pointer. The return address lies just below it. */
enum rule_kind {
    RULE_UNKNOWN,
    RULE_FROM_SP,    /* CFA = SP + cfa_offset; the caller's BP, if saved, is at CFA + bp_offset */
    RULE_FROM_BP,    /* CFA = BP + cfa_offset; the caller's BP is found as above */
    RULE_THROUGH_BP, /* a realigned frame: the CFA is stored at BP + cfa_offset, the caller's BP at BP + bp_offset */
    RULE_END,        /* the thread's first function, which has no caller */
    RULE_NO_DATA,    /* the code has no unwind data */
    RULE_IRREGULAR,  /* stepping takes more registers than SP and BP, as in a signal frame */
};

union rule {
    struct {
        int32_t cfa_offset;
        int16_t bp_offset;
        uint8_t kind;
        bool saves_bp;
    };
    uint64_t word;
};

ALWAYS_INLINE bool rule_leads_to_caller(union rule rule)
{
    return rule.kind < RULE_END;
}

/* `module` may be NULL. `address` is in the instruction that made the call. */
union rule frame_rule_read(const struct module *module, uintptr_t address);
