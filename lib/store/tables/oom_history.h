/* Running out of memory: requests that failed, the kernel's high-water mark of resident memory, and kills. A recording
 * that memtrack 0.1.0 made has none of these. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* The failed requests of one stack in one thread. */
struct failure_row {
    uint32_t number;
    uint32_t heap;
    uint32_t stack_id;
    bool is_reservation; /* they asked only for addresses, which need no memory yet */
    uint64_t count;
    uint64_t recovered; /* how many the program recovered from at once, by asking again or in another way */
    uint64_t bytes;     /* the largest request that it did not recover from, or else the largest of all */
    int64_t ms;         /* the time of the latest */
};

/* At some moment of a span of time, the process had more resident memory than ever before. */
struct high_water_row {
    uint32_t number;
    int64_t started_ms;
    int64_t ended_ms;
    uint64_t rss;
};

enum killer {
    KILLER_UNKNOWN, /* the count of OOM kills in the process's cgroup could not be read */
    KILLER_OTHER,
    KILLER_OOM,
    KILLERS
};

/* A process that SIGKILL ended. */
struct kill_row {
    enum killer killer;
    int64_t ms;           /* when it was last seen alive */
    uint64_t rss;         /* its resident memory at that time, or 0 if it was never sampled */
    uint64_t limit_bytes; /* its cgroup's memory limit, or 0 */
};

void batch_put_failure(struct batch *batch, const struct heap_row *heap, const struct failure_row *row);
void batch_put_high_water(struct batch *batch, uint32_t process_id, const struct high_water_row *row);
void batch_put_kill(struct batch *batch, uint32_t process_id, const struct kill_row *row);

/* All zeros is empty. Heap numbers are checked, and stack ids are not. */
struct oom_history {
    VECTOR(struct failure_row) failures;
    VECTOR(struct high_water_row) high_water; /* in the order of time */
    bool was_killed;
    struct kill_row kill;
};

bool oom_history_load(struct oom_history *history, struct recording *recording, const struct process *process,
                      struct error *error);
void oom_history_deinit(struct oom_history *history);
