/* Turns a process's calls on the heap malloc into a script for the player; see protocol.h. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

/* Start with zeros. */
struct script {
    FILE *file; /* a temporary file, already unlinked */
    uint64_t allocs;
    uint64_t frees;
    uint64_t aligned_allocs;
    uint64_t cross_thread_frees;
    uint64_t threads;
    uint64_t peak_bytes;
};

/* Takes the allocations that pass the filter, and those of their frees that come before the window ends. */
bool script_write(struct script *script, struct analysis *analysis, const struct process *process, struct error *error);
void script_deinit(struct script *script);
