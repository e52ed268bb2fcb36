/* The shared-memory segments that a process has mapped, for as long as they may exist.
 *
 * Many processes may map one segment. It counts for the one that made it, which is the one that mapped it while it was
 * empty, or else the first whose record the daemon read. */
#pragma once

#include "base/vector.h"
#include "wire/records.h"

struct segment {
    uint64_t device;
    uint64_t inode;
    char *name; /* in /dev/shm, or NULL if it has none there */
    int32_t descriptor;
    uint32_t stack_id; /* of its first mapping */
};

/* All zeros is empty. */
struct segments {
    VECTOR(struct segment) list;
    struct map known; /* the identities of those in the list, as a set */
};

void segments_add(struct segments *segments, uint32_t process_id, const struct wire_segment *segment, const char *path,
                  uint32_t stack_id);

/* Returns false for a segment that is gone. */
typedef bool segment_visitor(void *context, const struct segment *segment);
/* Visits those that count for the process, and forgets those that do not or are gone. */
void segments_review(struct segments *segments, uint32_t process_id, segment_visitor *visit, void *context);
void segments_deinit(struct segments *segments);
