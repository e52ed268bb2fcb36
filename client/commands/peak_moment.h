/* The part of `memtrack peak` that is about the whole process: its highest resident memory, by line. */
#pragma once

#include "analysis/peak/process_peak.h"
#include "client/output/records.h"

/* Finds the peaks, and explains as many as the report's format shows. */
bool peak_moment_load(struct process_peaks *peaks, struct report *report, struct error *error);
/* Returns the process that it leads with, or NULL if there is nothing to show. */
const struct process *peak_moment_print(const struct process_peaks *peaks, struct report *report);
/* The member `process_peak`. */
void peak_moment_add_extra(const struct process_peaks *peaks, struct records *records);
