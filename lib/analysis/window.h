/* Counts a process's tallies again from its events, for a window of time. */
#pragma once

#include "store/recording.h"

/* Visits tallies as recording_visit_tallies does. Their counters cover the blocks allocated from `from_ms` until just
 * before `to_ms`; the live ones are those of them that were never freed. Their peak figures are their share, older
 * blocks included, of the heap's highest point within the window. `peak_ms` gets that moment, for each heap. */
bool window_visit_tallies(struct recording *recording, const struct process *process, int64_t from_ms, int64_t to_ms,
                          int64_t *peak_ms, tally_visitor *visit, void *context, struct error *error);
