/* Reads a process's events in order. If the first events were dropped, the allocations of the blocks that outlived them
 * stand in their place, so block numbers can have gaps. tables/dropped_events.h has the warning for the user. */
#pragma once

#include "store/format/event_chunk.h"
#include "store/recording.h"

enum read_result { READ_FAILED, READ_END, READ_ITEM };

struct event_reader;

/* Starts at or somewhat before the allocation of `from_block`; pass 0 for all the events. */
struct event_reader *event_reader_create(struct recording *recording, const struct process *process,
                                         uint64_t from_block, struct error *error);
/* An event's `counter_set` is not checked against the process's counter sets. */
enum read_result event_reader_next(struct event_reader *reader, struct event *event, struct error *error);
void event_reader_destroy(struct event_reader *reader);

static inline void cleanup_event_reader(struct event_reader **reader)
{
    event_reader_destroy(*reader);
}
