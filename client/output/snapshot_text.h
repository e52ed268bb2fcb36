/* The parts of a text report on snapshots. */
#pragma once

#include "analysis/holders/holder_list.h"
#include "client/output/report.h"

/* Says of which processes the snapshots are, and when they were taken. */
void snapshot_text_print_subject(const struct report *report, const struct snapshot_set *set);
/* `tables` is how many tables share the screen. */
void snapshot_text_print_holders(const struct report *report, const struct snapshot_set *set,
                                 const struct holder_list *holders, size_t tables);
void snapshot_text_print_objects(const struct report *report, const struct snapshot_set *set,
                                 const struct type_list *objects, size_t tables);
/* Says how much of the memory was understood, how much is free, and what was missed. */
void snapshot_text_print_coverage(const struct report *report, const struct snapshot_set *set);

/* What was missed in a process's snapshots, as one paragraph, or NULL. The caller frees it. */
char *snapshot_text_join_notes(const struct snapshot_pair *pair);
