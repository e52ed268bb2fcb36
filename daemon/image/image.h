/* A process image is a pid from its start, fork or exec to its exit or next exec. Each image that is being recorded has
 * a thread, which runs its pipeline and its inspector. The event loop calls these functions. */
#pragma once

#include <uv.h>

#include "daemon/image/pipeline.h"
#include "daemon/image/quota.h"
#include "daemon/snapshots/snapshotter.h"
#include "process/watch.h"

enum image_ending {
    IMAGE_RUNNING,
    IMAGE_EXITED,
    IMAGE_REPLACED, /* by an exec */
    IMAGE_DETACHED,
    IMAGE_ABANDONED, /* the daemon is stopping, and the process goes on */
    IMAGE_CORRUPT,   /* its records stopped making sense; only its own thread finds this */
};

struct image;

struct image_start {
    uint32_t process_id;
    int32_t pid;
    struct wire_hello hello;
    const struct credentials *user; /* copied; see struct traced_process */
    struct source *source;
    uv_async_t *on_done; /* signalled after each requested save too */
    struct quota quota;
    const struct credentials *peer; /* copied; its source files are read as this user even where `user` is NULL */
};

/* Takes the source. If no thread can be started, the image is done at once, with a warning. */
struct image *image_start(const struct services *services, const struct image_start *start);

/* Has the thread read what is left and write the last rows. Only the first call counts. */
void image_end(struct image *image, enum image_ending ending, struct exit_status status);
/* Takes the socket if this is the stream that `hello` resumes. */
bool image_resume(struct image *image, const struct wire_hello *hello, int socket);
/* The thread of an idle process sleeps. Call this at each tick, to wake it once the process has run. */
void image_wake_if_needed(struct image *image);

/* Has the thread scan the process for leaks before the next requested save, if that user may ask for a scan. */
void image_request_scan(struct image *image, uid_t uid);
/* Whether that user may ask for a scan or a snapshot. */
bool image_is_open_to(const struct image *image, uid_t uid);
/* Fails if an earlier request is not done yet. Otherwise the request will be done, at the latest by image_destroy. */
bool image_request_snapshot(struct image *image, struct snapshot_request *request);
/* Has the thread hand all that the process has recorded so far to the writer. Each ticket is higher than the last. */
void image_request_save(struct image *image, uint64_t ticket);
bool image_has_saved(const struct image *image, uint64_t ticket);
bool image_has_ended(const struct image *image);
bool image_is_done(const struct image *image);
/* Call it only once the image is done. */
void image_destroy(struct image *image);
