/* The part of `memtrack peak` that is about the whole process: its highest resident memory, by line. */
#pragma once

#include "analysis/peak/process_peak.h"
#include "client/output/records.h"

/* Finds the peaks, and explains as many as the report's format shows. */
bool peak_rss_load(struct process_peaks *peaks, struct report *report, struct error *error);
/* Prints the highest peak in full and the next few in brief. Returns the first process, or NULL if none is shown. */
const struct process *peak_rss_print(const struct process_peaks *peaks, struct report *report);
/* Adds the member `process_peak` after the rows. */
void peak_rss_write_json(const struct process_peaks *peaks, struct records *records);
