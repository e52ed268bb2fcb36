/* Fills the table `resident` for one process. The table has series over time, such as the resident bytes of one stack's
 * mappings. A sample adds up the amount of each series, and then saves the large ones that have changed. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "store/tables/resident.h"

/* What a series is about. */
struct resident_key {
    enum resident_kind kind;
    uint32_t number; /* tells the names of one kind apart, as a heap's number does; only 24 bits of it count */
    uint32_t stack_id;
    bool is_of_ranges; /* it is about a heap that holds ranges; this does not tell keys apart */
};

struct resident_entry {
    struct resident_key key;
    char *name;
    struct resident_point now;   /* the sum so far */
    struct resident_point saved; /* what the file has */
    uint64_t rank;               /* the series with the highest ranks are kept */
};

/* All zeros is empty. */
struct resident_log {
    VECTOR(struct resident_entry) entries;
    struct map numbers; /* by key, the index of its entry plus one */
};

/* The amount's time is ignored. */
void resident_log_add(struct resident_log *log, struct resident_key key, const char *name,
                      struct resident_point amount);
/* Keeps the series of a kind and a number as they were, in a sample that has not measured them. */
void resident_log_repeat(struct resident_log *log, enum resident_kind kind, uint32_t number);
/* Ends the sample. */
void resident_log_save(struct resident_log *log, struct batch *batch, uint32_t process_id, int64_t ms);
void resident_log_deinit(struct resident_log *log);
