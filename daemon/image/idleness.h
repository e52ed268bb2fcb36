/* Tells that a process is idle, so that the thread which reads it can sleep.
 *
 * A process that uses no processor time records nothing, touches no page and renames no thread. Its processor clock is
 * far cheaper to read than anything in /proc, so the event loop can watch hundreds of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct idleness {
    clockid_t clock;
    bool has_clock;
    _Atomic int64_t processor_ns; /* at the reader's last look */
    uint64_t words_received;      /* at the reader's last look */
    int64_t since_ms;             /* neither has changed since then */
};

void idleness_init(struct idleness *idleness, int32_t pid);
/* For the reader. Returns whether the process has done nothing since the last call. */
bool idleness_look(struct idleness *idleness, uint64_t words_received);
/* Whether the process has run since the reader's last look. Any thread may call it. */
bool idleness_has_ended(const struct idleness *idleness);
