/* Adds up the allocations that pass the filter, by site or any other grouping. Every report is built on this.
 *
 * No row and no total ever spans two heaps. A pool's blocks lie inside another heap's block, and would count twice. */
#pragma once

#include "analysis/analysis.h"

/* With some groupings a row spans processes, unless the query keeps them apart: see grouping_spans_processes. */
enum grouping {
    BY_SITE,
    BY_MODULE,
    BY_COMPONENT,
    BY_FUNCTION,
    BY_STACK,
    BY_PYTHON,
    BY_THREAD,
    BY_HEAP,
    BY_PROCESS,
    GROUPING_COUNT
};

static inline bool grouping_spans_processes(enum grouping by)
{
    return by == BY_MODULE || by == BY_COMPONENT || by == BY_FUNCTION || by == BY_PYTHON || by == BY_HEAP;
}

/* window.h says what these mean within a window. */
enum figure {
    FIGURE_ALLOCS,
    FIGURE_BYTES,
    FIGURE_SHORT_LIVED,
    FIGURE_NANOSECONDS, /* not known for a window */
    FIGURE_LIVE_BLOCKS,
    FIGURE_LIVE_BYTES,
    FIGURE_PEAK_BLOCKS, /* the peak figures need processes kept apart, since each heap peaks at its own moment */
    FIGURE_PEAK_BYTES,
    FIGURE_RATE, /* bytes a second; only growth.h and leaks.h fill it in */
    FIGURE_COUNT,
};

enum population { ALL_BLOCKS, LIVE_BLOCKS, PEAK_BLOCKS, ALL_OR_PEAK_BLOCKS };

struct group_query {
    enum grouping by;
    enum population about; /* only the figures of this population are complete */
    enum figure weight;    /* ranks the rows, and the stacks within a row */
    bool processes_apart;
    bool with_sizes;
};

/* The sums of one heap of one process, or of all heaps with one name if processes are not kept apart. */
struct heap_total {
    const char *heap;
    bool is_mappings;
    uint64_t sample_bytes;         /* see struct heap_row */
    const struct process *process; /* NULL unless processes are kept apart */
    int64_t peak_ms;               /* known only if processes are kept apart */
    uint64_t figures[FIGURE_COUNT];
    uint64_t pooled[FIGURE_COUNT]; /* the part that pools took, whose blocks are in their own heaps */
    uint64_t sizes[SIZE_CLASSES];  /* allocations by size class */
    size_t row_count;
};

struct group {
    const struct process *process; /* NULL if it spans several images */
    int32_t pid;                   /* 0 if it spans several pids or hosts */
    int32_t rank;                  /* unknown if it spans several ranks */
    const char *host;              /* NULL if it spans several hosts */
    uint32_t total;                /* an index into `totals` */
    uint32_t thread;               /* its number, when grouping by thread */
    uint32_t stack_id;             /* of its heaviest stack */
    uint32_t id;                   /* its index before the ranking */
    uint8_t label;                 /* see groups_place */
    uint8_t tier;                  /* a lower one ranks first, whatever the weights */
    const char *pool;              /* the name of the pool that took that stack's blocks, or NULL */
    uint32_t first_size;           /* links to its list in `sizes` */
    uint64_t stack_weight;         /* the heaviest stack's part of the row's weight */
    uint64_t figures[FIGURE_COUNT];
};

struct size_count {
    uint64_t allocs;
    uint32_t next;
    uint8_t size_class;
};

struct stack_weight {
    uint64_t weight;
    uint32_t row;
    uint32_t stack_id;
};

/* Set `analysis` and `query`, and zero the rest. */
struct groups {
    struct analysis *analysis;
    struct group_query query;
    VECTOR(struct heap_total) totals; /* in the order of processes and their heaps, empty heaps too */
    VECTOR(struct group) rows;
    size_t omitted_rows;

    /* For groups.c alone. Links and the maps' values are indexes plus one. */
    struct map row_by_key;
    VECTOR(struct size_count) sizes; /* a short list for each row */
    VECTOR(struct stack_weight) weights;
    uint32_t *first_weights;  /* by stack: its weight in the first row that it appeared in */
    struct map other_weights; /* by row and stack */
};

bool groups_add_process(struct groups *groups, const struct process *process, struct error *error);
/* Like groups_add_process, but `route` decides where each counter set goes. `number` is the counter set's number. */
struct group_builder;
typedef void counter_set_router(struct group_builder *builder, const struct counter_set *counter_set, uint32_t number,
                                void *context);
bool groups_route_process(struct groups *groups, const struct process *process, counter_set_router *route,
                          void *context, struct error *error);

/* For a caller that already has the counter sets, and has checked their stack ids. The caller frees the result. */
struct group_builder *groups_begin_process(struct groups *groups, const struct process *process);

enum { GROUP_LABEL_BITS = 5 };

/* Adds a counter set to its row and returns the row, or NULL if the filter stops it. Counter sets with different labels
 * never share a row. */
struct group *groups_place(struct group_builder *builder, const struct counter_set *counter_set, uint8_t label);

/* An id that is equal for the counter sets of one process and heap that would share a row. */
uint32_t groups_identify(struct analysis *analysis, enum grouping by, const struct counter_set_key *key);

/* Adds every process that passes the filter. */
bool groups_add_all(struct groups *groups, struct error *error);
/* Puts the heaviest rows first and keeps `top` of them, or all if it is 0. Nothing can be added afterwards. */
void groups_rank(struct groups *groups, size_t top);
void groups_deinit(struct groups *groups);

void groups_count_sizes(const struct groups *groups, const struct group *row, uint64_t sizes[SIZE_CLASSES]);

/* Visits each stack of each row, with its part of the row's weight. `row_id` is the row's `id`. */
typedef void stack_weight_visitor(uint32_t row_id, uint32_t stack_id, uint64_t weight, void *context);
void groups_visit_stacks(const struct groups *groups, stack_weight_visitor *visit, void *context);
