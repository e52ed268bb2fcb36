/* The region: the memory in which a traced process leaves its records.
 *
 * It is a header and then the rings' buffers of 64-bit words. A ring has one writer at a time: a thread owns its ring
 * until it dies, and the common ring is used under the tracer's lock. `head` and `tail` count words and wrap. With the
 * shared transport the daemon maps the region; with the stream transport the tracer sends its contents. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/patch.h"

#define WIRE_REGION_NAME "memtrack" /* of the memfd */

enum {
    WIRE_COMMON_RING = 0,
    WIRE_RINGS = 1024,
    /* The first threads are usually the busy ones. A ring costs memory only as far as it has been written. */
    WIRE_LARGE_RINGS = 5,
    WIRE_MEDIUM_RINGS = 64,
    WIRE_LARGE_WORDS = 1 << 18,
    WIRE_MEDIUM_WORDS = 1 << 15,
    WIRE_SMALL_WORDS = 1 << 12,
    WIRE_RING_WORDS = WIRE_LARGE_RINGS * WIRE_LARGE_WORDS + WIRE_MEDIUM_RINGS * WIRE_MEDIUM_WORDS +
                      (WIRE_RINGS - WIRE_LARGE_RINGS - WIRE_MEDIUM_RINGS) * WIRE_SMALL_WORDS,
    WIRE_CACHE_LINE = 64,
    WIRE_LARGEST_PAGE = 1 << 16,
    WIRE_MAX_PATCHES = 512,
};

/* What the tracer has to say about the recording itself. */
struct wire_status {
    _Atomic uint64_t stacks_checked; /* by the self-check */
    _Atomic uint64_t stacks_different;
    _Atomic uint32_t gave_up;   /* the daemon was gone, silent or stuck, so the program went on untraced */
    _Atomic uint32_t dismissed; /* the daemon has stopped reading, and wants no more */
};

struct wire_ring {
    _Alignas(WIRE_CACHE_LINE) _Atomic uint32_t head; /* the tracer has written up to here */
    _Atomic uint32_t tail;                           /* the daemon has read up to here; a futex */
    _Atomic uint32_t waiting;                        /* the writer sleeps on `tail` */
};

/* The header is whole pages, so that the rings can be mapped apart. It adds one for small fields, one to round up. */
enum {
    WIRE_ARRAY_BYTES = WIRE_RINGS * sizeof(struct wire_ring) + WIRE_MAX_PATCHES * sizeof(struct wire_patch),
    WIRE_HEADER_BYTES = (WIRE_ARRAY_BYTES / WIRE_LARGEST_PAGE + 2) * WIRE_LARGEST_PAGE,
};

struct wire_region {
    union {
        struct {
            struct wire_status status;
            _Atomic uint32_t rings_used;
            _Atomic uint32_t doorbell;  /* a futex on which the daemon sleeps; goes up with each notification */
            _Atomic uint32_t sleeping;  /* the daemon needs a wake-up to notice the doorbell */
            _Atomic uint32_t heartbeat; /* goes up every WIRE_HEARTBEAT_MS */
            _Atomic uint32_t replied;   /* a futex: the last request that the daemon has handled */
            /* Where the tracer keeps the daemon's sockaddr_un, by which a command finds who records the process. */
            _Alignas(sizeof(uint64_t)) uint64_t socket_address;
            _Alignas(WIRE_CACHE_LINE) _Atomic uint64_t counter; /* the last stamp of WIRE_CLOCK_COUNTER */
            struct wire_ring rings[WIRE_RINGS];
            struct wire_patch patches[WIRE_MAX_PATCHES]; /* the latest that came with replies, as a ring */
        };
        char header[WIRE_HEADER_BYTES];
    };
    uint64_t buffers[WIRE_RING_WORDS];
};

_Static_assert(sizeof(struct wire_status) == 24, "the status has one layout on both sides");
_Static_assert(offsetof(struct wire_region, buffers) == WIRE_HEADER_BYTES, "the header fits its pages");
_Static_assert(sizeof(struct wire_ring) == WIRE_CACHE_LINE, "rings do not share cache lines");

/* Returns the ring's size in words, which is a power of two. */
static inline uint32_t wire_ring_size(uint32_t ring)
{
    if (ring < WIRE_LARGE_RINGS)
        return WIRE_LARGE_WORDS;
    return ring < WIRE_LARGE_RINGS + WIRE_MEDIUM_RINGS ? WIRE_MEDIUM_WORDS : WIRE_SMALL_WORDS;
}

/* Returns the index in `buffers` at which the ring begins. */
static inline uint64_t wire_ring_start(uint32_t ring)
{
    uint64_t large = ring < WIRE_LARGE_RINGS ? ring : WIRE_LARGE_RINGS;
    uint64_t medium = ring - large < WIRE_MEDIUM_RINGS ? ring - large : WIRE_MEDIUM_RINGS;
    uint64_t small = ring - large - medium;

    return large * WIRE_LARGE_WORDS + medium * WIRE_MEDIUM_WORDS + small * WIRE_SMALL_WORDS;
}

/* For a region that is mapped in one piece, as the daemon's is. */
static inline uint64_t *wire_ring_buffer(struct wire_region *region, uint32_t ring)
{
    return region->buffers + wire_ring_start(ring);
}
