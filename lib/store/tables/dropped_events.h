/* The events that were dropped to keep a file under --max-size, and the words for that. */
#pragma once

#include "store/recording.h"

/* All zeros means that none were. */
struct dropped_events {
    uint64_t events;  /* how many, from the first on */
    int64_t until_ms; /* the time of the last of them */
    bool lost_live;   /* the blocks that were live after them are missing too */
};

bool dropped_events_load(struct dropped_events *dropped, struct recording *recording, uint32_t process_id,
                         struct error *error);

/* Whether a question that begins at `from_ms` lacks events or blocks. */
static inline bool dropped_events_affect(struct dropped_events dropped, int64_t from_ms)
{
    return dropped.events && (dropped.lost_live || from_ms <= dropped.until_ms);
}

/* What a question about all blocks, or only about the live ones, lacks in any process; or NULL. The caller frees it. */
char *dropped_events_describe(struct sqlite3 *database, bool only_live);

/* Adds to the recording's warnings, once. */
void recording_add_warning(struct recording *recording, const char *message);
/* Also marks it incomplete: an answer from it lacks what `message` says. */
void dropped_warn(struct recording *recording, const char *message);
/* Does that if a question about a process's blocks from `from_ms` on is affected. */
bool dropped_events_warn(struct recording *recording, uint32_t process_id, int64_t from_ms, struct error *error);
