/* Where the records of one process come from: a shared region, or a stream. Only that process image's thread
 * calls the methods, unless their comments say otherwise. */
#pragma once

#include "daemon/decode/rings.h"
#include "wire/clock.h"
#include "wire/protocol.h"

enum source_result {
    SOURCE_DRAINED,  /* all that had arrived is in the rings */
    SOURCE_HAS_MORE, /* read again without waiting */
    SOURCE_CORRUPT,
};

struct source;

struct source_methods {
    /* Copies records into the rings, and moves `complete_until` on. */
    enum source_result (*read)(struct source *source, struct rings *rings);
    void (*wait)(struct source *source, int timeout_ms);
    /* Lets the thread that made the request go on. `count` is at most WIRE_MAX_PATCHES. */
    void (*reply)(struct source *source, uint32_t request, const struct wire_patch *patches, size_t count);
    /* Gives back the memory that only a busy process needs. */
    void (*trim)(struct source *source);
    /* Whether records have arrived for which the tracer does not wake the daemon. Any thread may call it. */
    bool (*has_unread)(const struct source *source);
    /* Tells the tracer that the daemon is alive. It never blocks, and any thread may call it. */
    void (*beat)(struct source *source);
    /* Ends the current or the next wait. Any thread may call it. */
    void (*interrupt)(struct source *source);
    /* Tells a tracer that is still running to stop. */
    void (*destroy)(struct source *source);
};

struct source {
    const struct source_methods *methods;
    uint64_t complete_until; /* every record with a stamp up to this is in the rings */
    uint64_t stacks_checked; /* by the tracer's self-check */
    uint64_t stacks_different;
    bool gave_up;      /* the tracer has stopped, because the daemon was silent or stuck */
    bool is_mid_flush; /* a stream has brought a part of a flush, and not its end */
};

/* Both take the descriptor, even on failure. */
struct source *shared_source_create(int memory, enum wire_clock clock, struct error *error);
struct source *stream_source_create(int socket, struct error *error);

/* Continues the stream in `socket`. Takes that, unless too many are waiting to be read. Any thread may call it. */
bool stream_source_resume(struct source *source, int socket);
