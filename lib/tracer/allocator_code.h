/* The modules from which a nested call is the allocator's own business: libc, the tracer, and each module with a
 * hooked function. Changes are made with the lock held. */
#pragma once

#include "tracer/system.h"

extern HIDDEN struct range allocator_code_libc;

void allocator_code_add(struct range module);
void allocator_code_remove(struct range module);
bool allocator_code_contains(uintptr_t address);
