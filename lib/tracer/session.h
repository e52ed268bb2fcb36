/* A session is the recording of one process image: from its start or its fork, until it ends or tracing stops. */
#pragma once

#include <sys/un.h>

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
    int32_t rank; /* a forked child keeps it */
    uint64_t token;
    /* A record with a later stamp makes its thread flush the stream, or see whether the daemon is still there. */
    _Atomic uint64_t flush_stamp;
    struct sockaddr_un address;
    enum wire_python python;
    char hooks[WIRE_HOOKS_SIZE];
    bool scans_at_exit;
    bool checks;
    bool has_own_blocks; /* the loader has allocated for libunwind, unrecorded, and it or libc may free that */
    bool was_forked;
    bool attached; /* rather than preloaded; its forks are too */
};

extern HIDDEN struct session session;

ALWAYS_INLINE uint32_t session_generation(void)
{
    return atomic_load_explicit(&wiped_page->generation, memory_order_acquire);
}

static inline bool session_is_running(void)
{
    return session_generation() >= GENERATION_FIRST;
}

/* Starts the first session, or that of a child which was forked without handlers, if that is due.
 * Returns whether a session is running. */
bool session_ensure(void);

/* What must be there before the first session; later calls only close `libunwind`, a descriptor or -1. */
bool session_set_up(int libunwind);
/* Starts a session with the settings in `session`. `command` is the arguments, each with its NUL, and
 * `patches` are those that an injector has written. */
bool session_start(enum wire_origin origin, const char *command, size_t command_size, const struct wire_patch *patches,
                   size_t patch_count);
/* In place of both of these: only tells the daemon why the process runs untraced. */
void session_decline(const char *command, size_t command_size, const char *reason);
/* For the child of a fork: starts its session on `socket`, which it takes, or with -1 lets go of the parent's. Called
 * with the lock held. */
void session_start_in_child(int socket);
/* In such a child, before that: whether the parent was being recorded. */
bool session_was_running(void);
/* Restores the patched code, and lets go of the daemon. Returns whether all the code could be restored. */
bool session_stop(void);
/* The same, because the daemon is gone or silent. The program goes on. */
void session_give_up(void);

enum wire_clock session_choose_clock(void);
