/* Executable memory for stubs and trampolines, and writing into code. Every function is called with the lock held. */
#pragma once

#include "tracer/system/system.h"

enum { CODE_SLOT_SIZE = 128 };

/* Returns CODE_SLOT_SIZE bytes of executable memory within CPU_TRAMPOLINE_REACH of `near`, or NULL. */
uint8_t *code_page_take_slot(uintptr_t near);

/* The code may be running on other threads, and stays executable throughout. Fails if it may not be made writable. */
bool code_write(uintptr_t address, const void *bytes, size_t size);
/* Whether code_write changes these bytes with one store, so that a running thread sees all of them or none. */
bool code_write_is_atomic(uintptr_t address, size_t size);
