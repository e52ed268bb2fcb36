/* A recording made ready for questions: its stacks, their owners, and the filter that every answer honours. */
#pragma once

#include "analysis/filter.h"
#include "analysis/heap_changes.h"
#include "analysis/stacks/attribution.h"

struct analysis {
    struct recording *recording;
    struct filter filter;
    struct stack_table stacks;
    struct attribution *attribution;
    struct heap_change_cache changes;
    struct history *history; /* the latest that was asked for; see history.h */
    bool *passing_binaries;  /* by id; NULL if all pass */
    bool *passing_stacks;
    bool *interpreters; /* by binary; NULL until it is asked for */
};

/* The recording, the wrappers and the filter's texts must outlive the result. */
struct analysis *analysis_create(struct recording *recording, const struct wrappers *wrappers,
                                 const struct filter *filter, struct error *error);
void analysis_destroy(struct analysis *analysis);

static inline void cleanup_analysis(struct analysis **analysis)
{
    analysis_destroy(*analysis);
}

/* Whether the filter lets a stack pass. If so, `owner` is filled in. `stack_id` must be in the table. */
bool analysis_has_stack(struct analysis *analysis, uint32_t stack_id, struct owner *owner);

/* All zeros where there is no such frame. */
struct frame analysis_frame(const struct analysis *analysis, struct frame_position position);
struct frame analysis_owner_frame(struct analysis *analysis, uint32_t stack_id);
struct frame analysis_python_frame(struct analysis *analysis, uint32_t stack_id);
/* NULL for code outside all modules. */
const char *analysis_component(struct analysis *analysis, uint32_t stack_id);
/* Whether Python's frames were merged at those of this binary. */
bool analysis_is_interpreter(struct analysis *analysis, uint32_t binary_id);
