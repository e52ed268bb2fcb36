/* A report that ranks groups of allocations: hotspots and peak differ only in what is described here. */
#pragma once

#include "analysis/peak/process_peak.h"
#include "client/commands/command.h"
#include "client/output/identity.h"
#include "client/output/records.h"
#include "client/output/table.h"

struct ranking {
    const char *title;
    struct group_query query; /* the options choose its grouping and its weight */
    const struct sort_key *sort_keys;
    const char *nothing;   /* what to say when there is no row */
    bool has_process_peak; /* see peak_moment.h */

    /* The figures, in JSON and CSV. */
    void (*add_keys)(struct records *records);
    void (*put_values)(struct records *records, const struct groups *groups, const struct group *row);

    /* The figures, in text. */
    void (*print_total)(const struct report *report, const struct heap_total *total);
    void (*add_columns)(struct table *table);
    void (*put_cells)(struct table *table, const struct groups *groups, const struct group *row);
};

enum exit_status ranking_run(struct options *options, struct error *error);
/* The keys pool, stack_id and stack. */
void ranking_put_stack(struct records *records, const struct group *row);
/* How many rows to show. */
size_t ranking_choose_top(const struct report *report);
/* The groups are not ranked yet. */
void ranking_print_text(const struct ranking *ranking, struct report *report, struct groups *groups,
                        const struct process_peaks *peaks);

/* The row's part of its heap's total, by the figure that ranks the rows. */
void ranking_put_share(struct table *table, const struct groups *groups, const struct group *row);
/* For reports of blocks: the columns BYTES, SHARE and BLOCKS, from a figure of bytes and one of blocks. */
void ranking_add_block_columns(struct table *table);
void ranking_put_block_cells(struct table *table, const struct groups *groups, const struct group *row,
                             enum figure bytes, enum figure blocks);
