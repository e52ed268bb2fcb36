/* Where the records of one process come from: a shared region, or a stream. Used by that process's ingest thread,
 * except where it says otherwise. */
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
    /* Copies records into the rings, and moves `horizon` on if they bring a new one. */
    enum source_result (*read)(struct source *source, struct rings *rings);
    void (*wait)(struct source *source, int timeout_ms);
    /* Takes at most WIRE_MAX_PATCHES patches. */
    void (*reply)(struct source *source, uint32_t request, const struct wire_patch *patches, size_t count);
    /* Gives back the memory that only a busy process needs. */
    void (*trim)(struct source *source);
    /* Whether records have arrived that do not end a wait by themselves. Any thread may call it. */
    bool (*has_unannounced)(const struct source *source);
    /* Tells the tracer that the daemon is alive. It never blocks, and any thread may call it. */
    void (*beat)(struct source *source);
    /* Ends the current or the next wait. Any thread may call it. */
    void (*interrupt)(struct source *source);
    /* Tells a tracer that is still running to stop. */
    void (*destroy)(struct source *source);
};

struct source {
    const struct source_methods *methods;
    uint64_t horizon;
    uint64_t stacks_checked;
    uint64_t stacks_different;
    bool gave_up;
    bool is_mid_flush; /* a stream has brought a part of a flush, and not its end */
};

/* Both take the descriptor, even on failure. */
struct source *shared_source_create(int memory, enum wire_clock clock, struct error *error);
struct source *stream_source_create(int socket, struct error *error);

/* The stream goes on in `socket`, which this takes unless too many are waiting to be read. Any thread may call it. */
bool stream_source_resume(struct source *source, int socket);
