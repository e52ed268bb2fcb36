/* A report that ranks groups of allocations: hotspots and peak differ only in what is described here. */
#pragma once

#include "client/commands/commands.h"
#include "client/output/group_columns.h"

enum { MAX_RANKING_COLUMNS = 6 };

struct ranking {
    const char *title;
    struct group_query query; /* the options choose its grouping and its weight */
    const struct sort_key *sort_keys;
    const char *nothing;   /* what to say when there is no row */
    bool has_process_peak; /* the report leads with the process's highest RSS; see peak_rss.h */

    /* The figures, in JSON and CSV. */
    const char *keys[MAX_RANKING_COLUMNS + 1]; /* this and `titles` end with NULL */
    void (*put_values)(struct records *records, const struct groups *groups, const struct group *row);

    /* The figures, in text. */
    void (*print_total)(const struct report *report, const struct heap_total *total);
    const char *titles[MAX_RANKING_COLUMNS + 1];
    void (*put_cells)(struct table *table, const struct groups *groups, const struct group *row);
};

bool ranking_run(const struct ranking *ranking, struct report *report, struct error *error);
/* Puts the values of the columns `pool`, `stack_id` and `stack`. */
void ranking_put_stack(struct records *records, const struct group *row);
/* How many rows of groups to show, or 0 for all. */
size_t ranking_choose_top(const struct report *report);
/* Puts the row's share of its heap's total, by the figure that ranks the rows. */
void ranking_put_share(struct table *table, const struct groups *groups, const struct group *row);
