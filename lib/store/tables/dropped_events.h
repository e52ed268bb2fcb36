/* Which of a process's events were dropped to keep the file under --max-size, and the warning that tells the user.
 * Events are dropped from the oldest on, and the counters still include them. */
#pragma once

#include "store/recording.h"

/* All zeros means that none were dropped. */
struct dropped_events {
    uint64_t events;  /* how many, from the first on */
    int64_t until_ms; /* the time of the last of them */
    bool lost_live;   /* the blocks that were live after them are missing too */
};

bool dropped_events_load(struct dropped_events *dropped, struct recording *recording, uint32_t process_id,
                         struct error *error);

/* Whether an answer that begins at `from_ms` lacks events or blocks. */
static inline bool dropped_events_affect(struct dropped_events dropped, int64_t from_ms)
{
    return dropped.events && (dropped.lost_live || from_ms <= dropped.until_ms);
}

/* Says what an answer about all blocks, or only about the live ones, lacks in any process. Returns NULL if it lacks
 * nothing. The caller frees the text. */
char *dropped_events_describe(const struct database *database, bool only_live);
/* Adds that warning, and makes the recording incomplete, if an answer that begins at `from_ms` is affected. */
bool dropped_events_warn(struct recording *recording, uint32_t process_id, int64_t from_ms, struct error *error);
