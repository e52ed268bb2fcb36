/* Keeps a recording and its write-ahead log together under --max-size.
 *
 * A transaction stays in memory until its commit, and is measured first. One that does not fit is rolled back, room is
 * made, and it is tried again. The file may fill three quarters of the cap; the rest is for the log. */
#pragma once

#include "store/batch_executor.h"

#define SIZE_CAP_DEFAULT_BYTES (UINT64_C(2) << 30)
#define SIZE_CAP_LEAST_BYTES (UINT64_C(1) << 20)

struct size_cap {
    uint64_t bytes;
    struct batch_executor *executor;
    struct database database; /* the executor's */
    char *log_path;
    int64_t points;    /* about how many old samples a process may keep in each table; it is halved to make room */
    bool ignores_log;  /* a reader keeps the log from being emptied, and the writer can wait no longer */
    bool was_exceeded; /* the file and the log have passed the cap while the log was ignored */
};

/* The bytes that a transaction needs. */
struct space_needed {
    uint64_t file; /* the size of the file after the transaction */
    uint64_t used; /* the part of that size which is not free pages */
    uint64_t log;
};

enum room {
    ROOM_MADE,
    ROOM_BLOCKED, /* a reader keeps the log from being emptied */
    ROOM_NONE,    /* nothing more can be dropped */
    ROOM_FAILED,
};

/* How many bytes should be written in one transaction, or dropped at once, under a cap of `bytes`. */
uint64_t size_cap_step(uint64_t bytes);

/* Fails if the file is already too large. The executor must outlive the cap. */
bool size_cap_init(struct size_cap *cap, uint64_t bytes, struct batch_executor *executor, struct error *error);
void size_cap_deinit(struct size_cap *cap);

/* Measures the open transaction, and returns whether it may be committed. */
bool size_cap_admits(struct size_cap *cap, struct space_needed *needed);

/* The other functions are called between transactions. The first fails if a reader is in the way for too long. */
bool size_cap_empty_log(struct size_cap *cap, int timeout_ms);
/* After ROOM_MADE, the transaction may fit, or need another call. */
enum room size_cap_make_room(struct size_cap *cap, struct space_needed needed, struct error *error);
/* Runs pruning_coarsen as a transaction under the cap. */
enum room size_cap_coarsen(struct size_cap *cap, uint32_t process_id, struct error *error);
