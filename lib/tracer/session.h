/* The state that every part of the tracer reads. A session is the recording of one process image, from its start, fork
 * or attach until it ends or tracing stops. lifecycle/session_control.h begins and stops it. */
#pragma once

#include <sys/un.h>

#include "tracer/system/system.h"
#include "tracer/system/wiped_page.h"
#include "wire/clock.h"
#include "wire/protocol.h"

struct session {
    struct wire_region *region;
    enum wire_clock clock;
    enum wire_transport transport;
    uint64_t sample_bytes; /* the mean gap between samples, or 0 to record everything */
    bool self_check;
    _Atomic uint32_t pauses; /* calls of memtrack_pause that no memtrack_resume has undone */
    bool follows_children;
    int32_t pid;
    int32_t rank; /* in a parallel job; a forked child keeps its parent's */
    uint64_t token;
    /* A record with a later stamp makes its thread flush the stream, or check that the daemon is still there. */
    _Atomic uint64_t flush_stamp;
    struct sockaddr_un address;
    enum wire_python python;
    char hooks[WIRE_HOOKS_SIZE];
    bool scans_at_exit;
    bool checks;
    bool has_own_blocks; /* the loader has made unrecorded blocks for libunwind, which it or libc may free */
    bool was_forked;
    bool attached;        /* the tracer was injected into this process or an ancestor, and not preloaded */
    bool exit_is_patched; /* libc's own calls of _exit reach the tracer */
    int unwinder_error;   /* the errno with which libunwind failed to load, or 0; under the lock */
};

extern HIDDEN struct session session;

/* Each session has its own generation number, by which a thread tells that its state is out of date. */
ALWAYS_INLINE uint32_t session_generation(void)
{
    return atomic_load_explicit(&wiped_page->generation, memory_order_acquire);
}

static inline bool session_is_running(void)
{
    return session_generation() >= GENERATION_FIRST;
}

/* Returns the TSC if this thread may read it and the kernel keeps time by it, and otherwise the shared counter. */
enum wire_clock session_choose_clock(void);
