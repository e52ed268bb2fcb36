/* Saying which group a row is, in each format. */
#pragma once

#include "analysis/groups.h"
#include "client/output/records.h"
#include "client/output/table.h"

/* The keys that identity_put_process fills in. */
#define PROCESS_KEYS "pid", "process_id", "host", "rank"

void identity_put_process(struct records *records, const struct process *process);
/* The column PID, after RANK and HOST where the recording needs those. */
void identity_add_process_columns(struct table *table, const struct recording *recording);
/* Empty cells if `process` is NULL. */
void identity_put_process_cells(struct table *table, const struct recording *recording, const struct process *process);

void identity_add_keys(struct records *records, enum grouping by);
void identity_put_values(struct records *records, const struct groups *groups, const struct group *row);

/* The heading of a column of such rows. */
const char *identity_title(enum grouping by);
/* What is in that column, for any grouping but by module. The caller frees it. */
char *identity_describe(const struct groups *groups, const struct group *row);

bool identity_needs_pids(const struct report *report, const struct group_query *query);
void identity_add_columns(struct table *table, const struct groups *groups, bool with_pid);
/* For a table that mixes heaps. */
void identity_put_heap(struct table *table, const struct groups *groups, const struct group *row);
void identity_put_cells(struct table *table, const struct groups *groups, const struct group *row, bool with_pid);
/* Its stack or its Python line, once the row is whole. `groups` are of the report's own analysis. */
void identity_put_notes(struct table *table, const struct report *report, const struct groups *groups,
                        const struct group *row);

/* Whether all of a row's allocations have the same owner module, function or line. */
static inline bool grouping_has_module(enum grouping by)
{
    return by == BY_SITE || by == BY_STACK || by == BY_FUNCTION || by == BY_MODULE;
}

static inline bool grouping_has_function(enum grouping by)
{
    return grouping_has_module(by) && by != BY_MODULE;
}

static inline bool grouping_has_line(enum grouping by)
{
    return grouping_has_function(by) && by != BY_FUNCTION;
}
/* It says so if the heap's figures are estimates, unless a warning says that of all. The caller frees it. */
char *identity_name_heap(const struct recording *recording, const struct heap_total *total);
