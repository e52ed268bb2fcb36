/* Where the stacks of a process's threads are.
 *
 * /proc/PID/maps cannot tell. The kernel merges a stack with any mapping that lies above it, and from glibc 2.42 on a
 * guard is no mapping of its own. But glibc keeps the descriptor of each thread at the top of its stack, with the
 * stack's bounds in it, and links all descriptors in lists: those with stacks of its own making, those with stacks that
 * the program supplied, and a cache of stacks for new threads. The lists and the bounds are recognised by their shape,
 * so no offset of any version is needed. */
#pragma once

#include "base/byte_reader.h"
#include "process/maps.h"

struct thread_stack {
    uint64_t start;
    uint64_t end;
    uint64_t descriptor; /* the frames and, on x86-64, the TLS lie below it; 0 if it is not known */
    uint64_t links;      /* the address of its list links; the only pointer before them leads to the dynamic TLS */
    bool has_ended;
    bool is_cached; /* its thread was joined or detached too, so nobody can ask for its result */
};

/* All zeros is empty. Its owner frees the list. */
struct thread_stacks {
    VECTOR(struct thread_stack) list; /* sorted by address */
};

/* In a process that runs, a stack may be missed while a thread starts or ends. */
void thread_stacks_read(struct thread_stacks *stacks, const struct process_maps *maps, struct byte_reader memory);
/* For a process whose memory cannot be read. It guesses the stacks from the guards below them. */
void thread_stacks_guess(struct thread_stacks *stacks, const struct process_maps *maps);
/* Notes that the main thread has ended before the others, one of which is `tid`. */
void thread_stacks_end_main(struct thread_stacks *stacks, int32_t tid);

/* Returns the first stack that ends above `address`, or NULL. */
const struct thread_stack *thread_stacks_seek(const struct thread_stacks *stacks, uint64_t address);
/* Returns NULL for an address that is in no stack. */
const struct thread_stack *thread_stacks_find(const struct thread_stacks *stacks, uint64_t address);

/* Fills in the bounds and the descriptor, if there still is one at `self`, which pthread_self returned. */
bool thread_stack_read_unlisted(struct thread_stack *stack, struct byte_reader memory, uint64_t self);
