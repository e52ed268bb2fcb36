/* The threads of one process image. Each has a number, from 1, because the kernel reuses tids. Every change to a thread
 * adds its row to a batch. */
#pragma once

#include "store/batch.h"
#include "wire/records.h"

struct known_thread {
    int32_t tid;
    uint64_t self; /* what pthread_self returns in it */
    int64_t started_ms;
    int64_t ended_ms; /* STORE_UNKNOWN while it lives */
    char name[WIRE_THREAD_NAME_SIZE];
    bool is_moving_block;     /* it is inside realloc, so the block's contents are in no block that the accounts know */
    uint32_t loader_stack_id; /* the stack of its latest dlopen */
};

/* Start with `process_id` and `rows`, and zeros. */
struct threads {
    uint32_t process_id;
    struct batch *rows;
    VECTOR(struct known_thread) all; /* by number less one */
    VECTOR(uint32_t) living;         /* the numbers of those that are not known to have ended */
    struct map numbers;              /* by tid */
};

static inline struct known_thread *threads_get(const struct threads *threads, uint32_t number)
{
    return &threads->all.items[number - 1];
}

/* Returns the new thread's number. That is `reused_number`, the number of a thread that has ended, unless this is 0. */
uint32_t threads_add(struct threads *threads, const struct wire_thread *thread, uint32_t reused_number, int64_t ms);
/* Asks the kernel which threads of the process have ended. */
void threads_find_ended(struct threads *threads, int32_t pid);
/* Asks the kernel for a thread's name, since threads are often named after their first allocation. */
void threads_update_name(struct threads *threads, uint32_t number, int32_t pid);
void threads_deinit(struct threads *threads);
