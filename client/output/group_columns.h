/* The columns that say which process or group a row is about. Each kind has a pair of functions that must agree: one
 * adds the columns, and the other fills them in. Keys and values are for JSON and CSV; columns and cells for text. */
#pragma once

#include "client/output/records.h"
#include "client/output/table.h"

#define PROCESS_KEYS "pid", "process_id", "host", "rank"
void process_put_values(struct records *records, const struct process *process);

/* Adds the column PID, after RANK and HOST if the recording has ranks or several hosts. */
void process_add_columns(struct table *table, const struct recording *recording);
/* Puts empty cells if `process` is NULL. */
void process_put_cells(struct table *table, const struct recording *recording, const struct process *process);

void group_add_keys(struct records *records, enum grouping by);
void group_put_values(struct records *records, const struct groups *groups, const struct group *row);

/* Whether rows of different processes could look alike without a column for the pid. */
bool group_needs_pids(const struct report *report, const struct group_query *query);
void group_add_columns(struct table *table, const struct groups *groups, bool with_pid);
/* Puts the last cells of a row, and its stack or Python line below. `groups` are of the report's own analysis. */
void group_put_cells(struct table *table, const struct report *report, const struct groups *groups,
                     const struct group *row, bool with_pid);
/* Puts the cell that names the row's heap, for a table that mixes heaps. */
void group_put_heap(struct table *table, const struct groups *groups, const struct group *row);

/* The title of the column that names the groups. */
const char *grouping_title(enum grouping by);
