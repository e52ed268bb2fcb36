/* Keeps a file and its log together under --max-size.
 *
 * A transaction stays in memory until its commit, and is measured first. One that does not fit is rolled back, room is
 * made, and it is tried again. The file may fill three quarters of the cap; the rest is for the log. */
#pragma once

#include "store/cap/pruning.h"

#define SIZE_CAP_DEFAULT_BYTES (UINT64_C(2) << 30)
#define SIZE_CAP_LEAST_BYTES (UINT64_C(1) << 20)

struct cap {
    uint64_t bytes;
    struct recording file;
    struct applier *applier;
    char *log_path;
    int64_t points;    /* how fine the timeline may be */
    bool ignores_log;  /* a reader keeps it from being emptied, and the writer can wait no longer */
    bool was_exceeded; /* for that reason */
};

/* What a transaction takes, in bytes. */
struct demand {
    uint64_t file; /* the size of the file after it */
    uint64_t used; /* the part of that which is not free */
    uint64_t log;
};

enum room {
    ROOM_MADE,
    ROOM_BLOCKED, /* a reader keeps the log from being emptied */
    ROOM_NONE,    /* nothing more can go */
    ROOM_FAILED,
};

/* How much is written in one transaction, or dropped at once. */
uint64_t size_cap_step(uint64_t bytes);

/* Fails if the file is already too large. The path and the applier must outlive the cap. */
bool cap_init(struct cap *cap, uint64_t bytes, const char *path, struct applier *applier, struct error *error);
void cap_deinit(struct cap *cap);

/* How long the recording is, as far as the file has it. */
int64_t cap_read_duration(struct cap *cap);

/* Whether the open transaction may be committed. */
bool cap_admits(struct cap *cap, struct demand *demand);

/* These are called between transactions. */
bool cap_empty_log(struct cap *cap, int timeout_ms);
/* After ROOM_MADE, the transaction may fit, or need another call. */
enum room cap_make_room(struct cap *cap, struct demand demand, struct error *error);
/* See pruning_coarsen. */
enum room cap_coarsen(struct cap *cap, uint32_t process_id, struct error *error);
