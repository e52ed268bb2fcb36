/* One process image being recorded, and the thread that reads it. The event loop calls these. */
#pragma once

#include <uv.h>

#include "daemon/decode/decoder.h"
#include "daemon/image/quota.h"
#include "process/watch.h"

enum image_ending {
    IMAGE_RUNNING,
    IMAGE_EXITED,
    IMAGE_REPLACED, /* by an exec */
    IMAGE_DETACHED,
    IMAGE_ABANDONED, /* the daemon is stopping, and the process goes on */
};

/* What all the images of a recording share. */
struct services {
    struct stack_table *stack_table;
    struct planner *planner;
    struct writer *writer;
    struct launches *launches;
};

struct image;

struct image_start {
    uint32_t process_id;
    int32_t pid;
    struct wire_hello hello;
    const struct credentials *user; /* copied; see struct traced_process */
    struct source *source;
    uv_async_t *on_done;
    struct quota quota;
    const struct credentials *peer; /* copied; its source files are read as this user even where `user` is NULL */
};

/* Takes the source. If no thread can be started, the image is done at once, with a warning. */
struct image *image_start(const struct services *services, const struct image_start *start);

/* Has the thread read what is left and write the last rows. Only the first call counts. */
void image_end(struct image *image, enum image_ending ending, struct exit_status status);
/* Takes the socket if this is the stream that `hello` resumes. */
bool image_resume(struct image *image, const struct wire_hello *hello, int socket);
/* The thread of a process that stands still sleeps, and this wakes it once the process has run. Call it at each tick.
 */
void image_wake_if_needed(struct image *image);

/* Has it scan the process before the next save that is requested, if that user may ask for it. */
void image_request_scan(struct image *image, uid_t uid);
/* Has the thread hand all that the process has recorded so far to the writer. Tickets go up. */
void image_request_save(struct image *image, uint64_t ticket);
bool image_has_saved(const struct image *image, uint64_t ticket);
bool image_has_ended(const struct image *image);
bool image_is_done(const struct image *image);
/* Once it is done. */
void image_destroy(struct image *image);
