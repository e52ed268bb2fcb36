/* Which allocations a query is about: the processes, the heap, the stacks and the window of time. */
#pragma once

#include "store/stacks.h"

/* A part that is 0 or NULL lets everything pass. */
struct filter {
    int32_t pid;
    bool has_rank;
    int32_t rank;
    const char *host;    /* a glob */
    uint32_t process_id; /* the id of one process image */
    const bool *images;  /* by process id: whether the image passes */
    size_t image_count;  /* the length of `images` */
    const char *heap;
    const char *module; /* a glob for the owner's module */
    const char *under;  /* a glob for a module, a function or a Python file anywhere on the stack */
    bool windowed;
    bool stops_at_end; /* a block counts as live if it was live when the window ended */
    int64_t base_ms;   /* for a diff: blocks that came and went before this time cancel out */
    int64_t from_ms;   /* the first moment of the window */
    int64_t to_ms;     /* the first moment after it */
};

/* `from` and `to` are each the name of a mark, a time since the recording began, or NULL for an open end. */
bool filter_set_window(struct filter *filter, const struct recording *recording, const char *from, const char *to,
                       struct error *error);
/* Fails if the recording has no such process or heap. */
bool filter_check(const struct filter *filter, const struct recording *recording, struct error *error);

/* Whether a span of time, whose end may be unknown, reaches into the window. */
bool filter_overlaps(const struct filter *filter, int64_t start_ms, int64_t end_ms);
bool filter_has_moment(const struct filter *filter, int64_t ms);
bool filter_has_process(const struct filter *filter, const struct process *process);
bool filter_has_heap(const struct filter *filter, const struct heap_row *heap);
/* The largest `sample_bytes` of the heaps that pass. It is 0 if all of them are exact. */
uint64_t filter_find_sample_bytes(const struct filter *filter, const struct recording *recording);

/* Whether each binary, by id, matches `glob`. The caller frees the result. */
bool *filter_match_binaries(const struct recording *recording, const char *glob);
/* Whether each stack, by id, has a module or a function that matches `glob`. The caller frees the result. */
bool *filter_match_stacks(const struct recording *recording, const struct stack_tree *stacks, const char *glob);
/* Whether each stack, by id, has a function whose name contains one of the space-separated `names`. Returns NULL if no
 * stack does. The caller frees the result. */
bool *filter_match_functions(const struct stack_tree *stacks, const char *names);

/* Whether the filter may stop some stacks. */
static inline bool filter_selects_stacks(const struct filter *filter)
{
    return filter->module || filter->under;
}
