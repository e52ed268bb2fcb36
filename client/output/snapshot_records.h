/* Reports on snapshots as JSON or CSV. */
#pragma once

#include "analysis/holders/holder_list.h"
#include "client/output/report.h"

void snapshot_records_print_holders(struct report *report, const struct snapshot_set *set,
                                    const struct holder_list *holders);
void snapshot_records_print_objects(struct report *report, const struct snapshot_set *set,
                                    const struct type_list *objects);
/* One list of rows: those by path, and then those by type. */
void snapshot_records_print_diff(struct report *report, const struct snapshot_set *set,
                                 const struct holder_list *holders, const struct type_list *objects);
