/* What to change, where the evidence matches a known cause. data/advice.txt has the rules. */
#pragma once

#include "analysis/analysis.h"

struct advice {
    const struct process *process; /* the one with the strongest evidence */
    char *name;
    char *text;
};

struct advice_list {
    struct advice *items;
    size_t count;
    size_t capacity;
};

/* At most one for each rule, about the processes that pass the filter. */
bool advice_gather(struct advice_list *list, struct analysis *analysis, struct error *error);
void advice_list_deinit(struct advice_list *list);
