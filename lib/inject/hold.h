/* Keeping all the threads of a process stopped while it is looked at. Another process holds them, the holder, so that
 * they go on even if we are stopped or die. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define HOLDER_NAME "memtrack-hold"

enum { HELD_REGISTER_WORDS = 64 };

struct held_thread {
    int32_t tid;
    uint64_t self;        /* what pthread_self returns there; 0 if it is not known */
    uint64_t lowest_used; /* of its stack */
    uint64_t registers[HELD_REGISTER_WORDS];
};

typedef void hold_work(const struct held_thread *threads, size_t count, void *context);

/* Only the tuned build can stop threads. */
bool hold_is_supported(void);
/* Calls `work` while they are stopped. They then go on as if nothing had happened. If this fails after `work` has run,
 * they were let go too early, and what it read means nothing. */
bool hold_process(int32_t pid, hold_work *work, void *context, struct error *error);

/* The holder is this program, run under HOLDER_NAME with one argument. main must then return what this returns. */
int holder_main(const char *pid);
