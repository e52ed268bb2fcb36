/* Working out a frame's rule by running its function's DWARF call frame program. libunwind takes five times as long,
 * and cannot be made to show a rule that loads the CFA. Whatever is unusual is irregular, and so left to libunwind. */
#pragma once

#include "tracer/modules/module_headers.h"
#include "tracer/unwind/rule_cache.h"

/* `module` may be NULL. `address` is in the instruction that made the call. */
union rule frame_rule_read(const struct module *module, uintptr_t address);
