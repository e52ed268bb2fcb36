/* Rules for what a front end shows, where more than one front end applies them. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/leaks/leaks.h"
#include "analysis/reports/error_summary.h"

/* The name of the heap to show where only one fits: the one that the filter names, or else malloc. */
const char *selection_heap_name(const struct filter *filter);
/* The first heap of a process that passes the filter, or NULL if no heap does or the process does not. */
const struct heap_row *selection_first_heap(const struct filter *filter, const struct process *process);
/* Each rank of a job makes its own marks, so a process is shown only the marks of its own rank and host. */
bool selection_has_mark(const struct recording *recording, const struct process *process, const struct mark_row *mark);
/* Lists the names of the kinds of heap error that some process was not checked for. Returns how many there are. */
size_t selection_list_unchecked(const struct error_summary *summary, const char *names[HEAP_ERRORS]);
/* Makes the filter select the state of the heaps at `ms`, as one side of a difference that starts at `base_ms`. */
void selection_set_moment(struct filter *filter, int64_t base_ms, int64_t ms);

/* Whether a row of leaks.h is lost or growing, and not suppressed. */
bool selection_is_leak(const struct group *row);
/* Whether a finding is about recorded blocks. The other findings are about resident memory or a failed request. */
bool selection_is_about_blocks(const struct finding *finding);
/* Whether a warning only says that the file is still being written. A live front end shows the true age instead. */
bool selection_is_age_warning(const char *warning);
