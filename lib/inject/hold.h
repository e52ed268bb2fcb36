/* Keeping all the threads of a process stopped while it is looked at. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { HELD_REGISTER_WORDS = 64 };

struct held_thread {
    int32_t tid;
    uint64_t self;        /* what pthread_self returns there; 0 if it is not known */
    uint64_t lowest_used; /* of its stack */
    uint64_t registers[HELD_REGISTER_WORDS];
};

typedef void hold_work(const struct held_thread *threads, size_t count, void *context);

/* Calls `work`, on another thread of ours, while they are stopped. They then go on as if nothing had happened. */
bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error);
