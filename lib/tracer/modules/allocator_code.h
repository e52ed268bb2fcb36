/* The modules from which a nested call is the allocator's own business: libc, the tracer, and each module that
 * serves the heap malloc. Changes are made with the lock held. */
#pragma once

#include "tracer/system/system.h"

extern HIDDEN struct range allocator_code_libc;
/* The library that serves malloc in place of libc, if one does. */
extern HIDDEN struct range allocator_code_library;

void allocator_code_add(struct range module);
void allocator_code_remove(struct range module);
bool allocator_code_contains(uintptr_t address);
