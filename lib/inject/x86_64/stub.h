/* Finding the stub of wire/x86_64/stub.h in a process, or putting it there, and the frames that lead back out of it.
 * Every `tid` is a thread that we have stopped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/user.h>

#include "wire/x86_64/stub.h"

enum { RED_ZONE = 128, SYSCALL_SIZE = 2, USER_CODE_SEGMENT = 0x33 };

/* Labels in our own copy. */
extern const uint8_t stub_transferred[], stub_mapped[], stub_opened[], stub_returned[], stub_parked[], stub_unmapped[];

/* Returns the address of a copy in the process, or 0 if there is no room for one. The tracer's is preferred, since it
 * has unwind data, which a thread that is cancelled there needs. */
uint64_t stub_provide(int32_t tid);
/* Where `label` is in the copy at `stub`. */
uint64_t stub_address(uint64_t stub, const uint8_t *label);
/* Whether `address` is `label` in any copy. */
bool stub_is_at(int32_t tid, uint64_t address, const uint8_t *label);

/* Saves `registers` below their red zone. Returns the frame's address, or 0 if the stack has no room. */
uint64_t stub_push_frame(int32_t tid, const struct user_regs_struct *registers, uint64_t signal_mask);
/* Replaces what the frame at their stack pointer has saved. */
bool stub_pop_frame(int32_t tid, struct user_regs_struct *registers);

/* Reads only what the thread itself could read. */
bool thread_read(int32_t tid, uint64_t address, void *bytes, size_t size);
