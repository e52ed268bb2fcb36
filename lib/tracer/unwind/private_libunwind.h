/* The tracer's own copy of libunwind, driven through its accessor API so that it takes no lock of the loader, reads
 * only what the caller lets it, and never guesses. Used with the tracer's lock held. */
#pragma once

#include <libunwind.h>

#include "tracer/cpu.h"

/* Where a walk gets its first registers and the stack's contents from. */
struct walk_source {
    unw_word_t registers[CPU_REGISTER_COUNT];
    bool (*read)(struct walk_source *source, unw_word_t address, unw_word_t *value);
};

enum step_result { STEP_FAILED, STEP_END, STEP_MOVED };

/* Sets errno on failure. Without the library, every step fails for lack of unwind data. */
bool private_libunwind_load(int descriptor);

/* Only one walk can be under way. The first IP is taken as the running instruction, and not as a return address. */
void private_libunwind_begin(struct walk_source *source);
enum step_result private_libunwind_step(void);
/* Returns 0 for a register whose value is not known. */
unw_word_t private_libunwind_register(int number);
