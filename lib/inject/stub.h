/* The stub is code inside the process that finishes whatever ptrace has made a thread begin; see wire/CPU/stub.h. This
 * finds a copy or writes one, and makes the stack frames that it returns through. A `tid` is a stopped thread. */
#pragma once

#include "inject/registers.h"

/* The labels in our own copy of the stub. wire/CPU/stub.h explains each. */
extern const uint8_t stub_transferred[], stub_mapped[], stub_opened[], stub_returned[], stub_parked[], stub_unmapped[];

/* Returns the address of a copy in the process, or 0 if there is no room for one. The tracer's copy is preferred, since
 * it has unwind data, which is needed if a thread is cancelled inside the stub. */
uint64_t stub_provide(int32_t tid);
/* Returns the address of `label` in the copy that starts at `stub`. */
uint64_t stub_address(uint64_t stub, const uint8_t *label);
/* Whether `address` is `label` in any copy. */
bool stub_is_at(int32_t tid, uint64_t address, const uint8_t *label);

/* Saves `registers` below the thread's red zone. Returns the frame's address, or 0 if the stack has no room. */
uint64_t stub_push_frame(int32_t tid, const cpu_registers *registers, uint64_t signal_mask);
/* Replaces `registers` with the general ones in the frame at their stack pointer. The thread itself is not changed. */
bool stub_pop_frame(int32_t tid, cpu_registers *registers);
