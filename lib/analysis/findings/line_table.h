/* A process's blocks by the user's own line, across all heaps, and how the memory of each line went. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/growth/row_trends.h"
#include "analysis/leaks/leaks.h"

/* What a pool takes is left out, since the pool's own blocks are there. So are mappings of files. */
enum line_memory {
    LINE_BLOCKS,
    LINE_MAPPINGS, /* which count by what is resident */
    LINE_ARENAS,   /* CPython's, when its objects are not recorded; they belong to no line */
    LINE_MEMORIES
};

struct line {
    enum line_memory memory;
    uint32_t place;            /* equal for the rows of one line */
    struct amount lost;        /* its own blocks that are lost, or held only by lost blocks */
    struct amount lost_with;   /* its lost blocks, and those of any line that only they hold */
    uint32_t lost_counter_set; /* the one that has most of that */
    uint64_t suppressed_gain;
    bool has_company; /* other lines allocated all through its rise, as they do in a program's main loop */
};

/* `lines`, `repetitions` and the rows of `courses` have the same indexes. */
struct line_table {
    struct row_trends trends;
    VECTOR(struct line) lines;
    struct repetition *repetitions;
    bool is_scanned;
};

/* `table` starts as zeros. It lasts as long as the process's history does. */
bool line_table_load(struct line_table *table, struct analysis *analysis, const struct process *process,
                     struct suppressions *suppressions, struct error *error);
void line_table_deinit(struct line_table *table);
