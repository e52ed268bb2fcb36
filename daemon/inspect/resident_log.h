/* Fills the table `resident` for one process. A sample adds up what each owner has, and then saves what has changed. */
#pragma once

#include "base/map.h"
#include "daemon/accounts/accounts.h"
#include "store/tables/resident.h"

/* What a series is about. */
struct resident_key {
    enum resident_kind kind;
    uint32_t number; /* tells the names of one kind apart, as a heap's number does; only 24 bits of it count */
    uint32_t stack_id;
};

struct resident_entry {
    struct resident_key key;
    char *name;
    struct resident_point now;   /* the sum so far */
    struct resident_point saved; /* what the file has */
};

/* All zeros is empty. */
struct resident_log {
    VECTOR(struct resident_entry) entries;
    struct map numbers; /* of entries, by key */
};

/* The sum to add to, which lasts until the next call. */
struct resident_point *resident_log_sum(struct resident_log *log, struct resident_key key, const char *name);
/* For a kind and a number that this sample has not measured: their series stay as they were. */
void resident_log_repeat(struct resident_log *log, enum resident_kind kind, uint32_t number);
/* Ends the sample. */
void resident_log_save(struct resident_log *log, struct batch *batch, uint32_t process_id, int64_t ms);
void resident_log_deinit(struct resident_log *log);
