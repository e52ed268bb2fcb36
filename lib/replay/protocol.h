/* What `memtrack replay` and its player share: the script of calls that goes in, and the score that comes out.
 *
 * A script is a header, then rounds, then the number of rounds in which each thread has a part. A round is a stretch of
 * the recorded calls, sorted by thread. Its threads play at once, and all finish before the next round begins.
 *
 * A live block sits in a slot, which is filled at most once a round. So the only wait within a round is a free's for an
 * allocation that was recorded before it, and such waits cannot form a cycle. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PLAYER_NAME "memtrack-player"

enum { SCRIPT_MAGIC = 0x6d747231, ROUND_MAX_STEPS = 1 << 14, ROUND_MAX_PARTS = 256 };
enum { SCRIPT_MAIN_THREAD = 0 };

struct script_header {
    uint32_t magic;
    uint32_t threads;
    uint64_t slots;
    uint64_t rounds;
    uint64_t threads_offset;
};

struct script_step {
    uint64_t size;
    uint32_t slot;
    uint16_t alignment_shift; /* 0 for plain malloc */
    uint16_t is_free;
};

struct script_part {
    uint32_t thread;
    uint32_t steps;
};

/* Followed by its parts, then by the steps of each. */
struct script_round {
    uint32_t parts;
    uint32_t steps;
};

/* The score is in a shared mapping, so that memtrack can tell a slow player from a stuck one. */
struct player_score {
    _Atomic uint64_t progress;
    _Atomic uint64_t allocator_ns;
    _Atomic uint64_t touch_ns;
    uint64_t page_faults;
    uint64_t peak_rss_bytes;
    uint64_t finished;
};
