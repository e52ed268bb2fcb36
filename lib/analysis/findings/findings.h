/* The answer to "why is my memory growing?". Every front end shows this list. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/leaks/suppressions.h"

/* The rates of a process's findings, added up. */
struct process_growth {
    const struct process *process;
    uint64_t bytes_per_second;
};

/* All zeros is empty. */
struct findings {
    struct finding_list list; /* running out of memory first, and then the largest */
    size_t trivial_count;     /* causes that are too small to list */
    uint64_t trivial_bytes;
    uint64_t trivial_lost_bytes;
    VECTOR(struct process_growth) growth;
    size_t unscanned_processes;            /* see leaks_needs_scan */
    bool is_too_early;                     /* there is too little to judge growth from */
    bool is_scanned;                       /* some process was scanned for lost blocks */
    const struct process *earlier_process; /* the one with most memory from before any recording, if that is much */
    struct named_holders earlier_holders;  /* of that memory */
    char *verdict;                         /* with no finding, the sentence that stands in their place */
    char *remainder; /* a sentence on trivial causes and on resident memory that is in no finding, or NULL */
};

/* Gathers the findings of the processes that pass the filter, within its window. */
bool findings_gather(struct findings *findings, struct analysis *analysis, struct suppressions *suppressions,
                     struct error *error);
void findings_deinit(struct findings *findings);
