/* Adds up a process's blocks by the user's own line, across all heaps, with each line's trend and lost blocks. */
#pragma once

#include "analysis/growth/row_trends.h"
#include "analysis/leaks/leaks.h"

/* A line has a row for each kind of memory. Mappings of files are left out, and so is what a pool takes, since the
 * pool's own blocks count instead. */
enum line_memory {
    LINE_BLOCKS,
    LINE_MAPPINGS, /* anonymous mappings, which count by what is resident */
    LINE_ARENAS,   /* CPython's arenas, when its objects are not recorded; they belong to no line */
    LINE_MEMORIES
};

struct line {
    enum line_memory memory;
    uint32_t line_id;          /* see struct owner; 0 for arenas */
    struct amount lost;        /* its own blocks that are lost, or held only by lost blocks */
    struct amount lost_with;   /* its lost blocks, and those of any line that only they hold */
    uint32_t lost_counter_set; /* the counter set with most of `lost_with` */
    uint64_t suppressed_gain;
    bool is_in_loop; /* other lines allocated all through its rise, as they do in a program's main loop */
};

/* `lines`, `repetitions` and the rows of `trends` have the same indexes. */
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
