/* Says what to change when a process matches a known cause. data/advice.txt has the rules. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/rss/free_space.h"

struct advice {
    const struct process *process; /* the process to which the rule applies most strongly */
    char *name;
    char *text;
};

struct advice_list {
    VECTOR(struct advice);
};

/* Gives at most one piece of advice for each rule, about the processes that pass the filter. */
bool advice_gather(struct advice_list *list, struct analysis *analysis, struct error *error);
void advice_list_deinit(struct advice_list *list);

/* Adds the remedies of the `under` rules that match the finding's stack. Returns whether there were any. */
bool advice_add_for_stack(struct finding *finding, struct analysis *analysis);
/* Adds the remedies for the free memory that the finding is about. */
bool advice_add_for_free_space(struct finding *finding, struct analysis *analysis,
                               const struct rss_breakdown *breakdown, const struct free_space *free_space,
                               struct error *error);
