/* One input of a merge, and how its ids and times translate into those of the merged recording. */
#pragma once

#include "store/recording.h"

enum id_kind { ID_STRING, ID_BINARY, ID_ADDRESS, ID_STACK, ID_KINDS };

struct source {
    struct recording *recording;
    uint32_t earlier_processes;     /* what to add to the id of a process */
    int64_t delay_ms;               /* what to add to a time */
    VECTOR(uint32_t) ids[ID_KINDS]; /* the new id of each old one; 0 stays 0 */
};

static inline void source_deinit(struct source *source)
{
    recording_close(source->recording);
    for (size_t kind = 0; kind < ID_KINDS; kind++)
        VECTOR_FREE(&source->ids[kind]);
}

/* Replaces an id of the source with the merged one. Fails if the source has no such id. */
static inline bool source_translate(const struct source *source, enum id_kind kind, uint64_t *id)
{
    if (*id >= source->ids[kind].count)
        return false;
    *id = source->ids[kind].items[*id];
    return true;
}
