/* The code whose nested calls are the allocator's own work, and not the program's: libc, the tracer, and each module
 * that implements malloc. Changes are made with the lock held, and reads need no lock. */
#pragma once

#include "tracer/system/system.h"

extern HIDDEN struct range allocator_code_libc;
/* The library that serves malloc in place of libc, if one does. */
extern HIDDEN struct range allocator_code_library;
/* The module whose malloc the program binds to. If that is not the tracer, only a patch can hook it. */
extern HIDDEN struct range allocator_code_bound;

void allocator_code_add(struct range module);
void allocator_code_remove(struct range module);
bool allocator_code_contains(uintptr_t address);
