/* A recording made ready for queries: its stacks, the attribution of each stack to an owner, and the filter that every
 * answer honours. All other modules of this folder start from one of these. It fills caches as it is asked, so only one
 * thread may use it at a time. */
#pragma once

#include "analysis/filter.h"
#include "analysis/growth/history.h"
#include "analysis/heap_changes.h"
#include "analysis/stacks/attribution.h"
#include "analysis/sums.h"

struct analysis {
    struct recording *recording;
    struct filter filter;
    struct stack_tree stacks;
    struct attribution *attribution;
    struct heap_change_cache changes;
    struct process_history *history; /* the one that history_find loaded last, or NULL */
    bool *passing_binaries;          /* by id: whether --module lets it pass; NULL if all do */
    bool *passing_stacks;            /* by id: whether --under lets it pass; NULL if all do */
    bool *interpreters;              /* by binary id; NULL until analysis_is_interpreter is called */
};

/* The recording, the wrappers and the filter's texts must outlive the result. */
struct analysis *analysis_create(struct recording *recording, const struct wrappers *wrappers,
                                 const struct filter *filter, struct error *error);
void analysis_destroy(struct analysis *analysis);

static inline void cleanup_analysis(struct analysis **analysis)
{
    analysis_destroy(*analysis);
}

/* Whether a stack is in the table and passes the filter. If so, `owner` is filled in, unless it is NULL. */
bool analysis_has_stack(struct analysis *analysis, uint32_t stack_id, struct owner *owner);
/* Says for each of a process's counter sets whether it is in `heap` and its stack passes the filter, and sets `keys` to
 * their keys. Returns NULL after an error. The caller frees the result. */
bool *analysis_select_counter_sets(struct analysis *analysis, const struct process *process, uint32_t heap,
                                   const struct counter_set_keys **keys, struct error *error);

/* Each of these returns all zeros if the stack has no such frame. */
struct frame analysis_frame(const struct analysis *analysis, struct frame_position position);
struct frame analysis_owner_frame(struct analysis *analysis, uint32_t stack_id);
struct frame analysis_python_frame(struct analysis *analysis, uint32_t stack_id);
/* The user's own line. A comprehension gets the name of the function around it. */
struct frame analysis_user_frame(struct analysis *analysis, uint32_t stack_id);
/* The component of the stack's owner, or NULL for code outside all modules. */
const char *analysis_component(struct analysis *analysis, uint32_t stack_id);
/* Whether a binary is a Python interpreter: in some stack, a line of Python calls directly into it. */
bool analysis_is_interpreter(struct analysis *analysis, uint32_t binary_id);
bool analysis_has_interpreter(struct analysis *analysis, const struct process *process);

/* When a process ended. For one that is still being recorded, this is the recording's latest moment. */
static inline int64_t analysis_end_ms(const struct analysis *analysis, const struct process *process)
{
    return process->row.ended_ms == STORE_UNKNOWN ? analysis->recording->duration_ms : process->row.ended_ms;
}
