/* Stacks from plain libunwind, loaded and used as any program would. plain_unwinder.c relies on them, and the fast
 * unwinder's self-check compares with them. This is slow, and takes the loader's lock. */
#pragma once

#include "tracer/call.h"
#include "tracer/system/system.h"

#define PLAIN_LIBUNWIND_LIBRARY "libunwind.so.8"

/* `frames` needs this many more entries than the stack is to have. */
enum { PLAIN_LIBUNWIND_OWN_FRAMES = 16 };

/* Where the library is loaded, whether by the tracer or by the program. */
extern HIDDEN struct range plain_libunwind_code;

/* Writes up to `limit` return addresses, from the hook's caller outwards, and returns how many. Returns 0 where
 * a walk could deadlock, and until a call from outside the loader has let libunwind be loaded. Keeps errno. */
size_t plain_libunwind_capture(const struct call *call, uint64_t *frames, size_t limit);

/* Call this when a module has been loaded or unloaded in `range`. */
void plain_libunwind_forget(struct range range, bool unloaded);
