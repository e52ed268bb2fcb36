/* Asking the daemon that records a process for a snapshot of it, which goes into that recording. */
#pragma once

#include "base/error.h"
#include "wire/protocol.h"

/* Where a snapshot was stored. */
struct recorded_snapshot {
    char path[WIRE_REPLY_TEXT]; /* of the recording; it is absolute */
    uint32_t process_id;
    uint32_t number;
};

/* Returns the socket of the daemon that is recording a process. Returns NULL if there is none that answers this user.
 * The caller frees the path. */
char *snapshot_request_find_daemon(int32_t pid);

/* Returns once the snapshot is committed, and the stacks in it have their names. With `stops`, the process stands still
 * for the whole read. */
bool snapshot_request_make(const char *socket_path, int32_t pid, bool stops, struct recorded_snapshot *snapshot,
                           struct error *error);
