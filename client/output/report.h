/* The state that every command on a recording starts from: the open file, its warnings, and its analysis under the
 * filters of the command line. The report owns all of these, but not the options. */
#pragma once

#include "analysis/findings/findings.h"
#include "analysis/leaks/suppressions.h"
#include "analysis/reports/ranks.h"
#include "base/terminal.h"
#include "client/output/options.h"
#include "store/warnings.h"

/* Start with the options, and zeros. */
struct report {
    struct options *options;
    struct terminal terminal;
    struct recording *recording;
    struct warning_texts warnings;
    struct wrappers wrappers;
    struct suppressions suppressions;
    struct analysis *analysis;
    VECTOR(char *) failed_checks; /* a message for each --fail-on option whose limit was passed */
    struct rank_comparison ranks;
    struct findings findings; /* see report_find_findings */
    bool has_findings;
};

/* A NULL path means the newest recording in this folder. */
bool report_open(struct report *report, const char *path, struct error *error);
/* Opens the file that the operands name, and prepares the analysis with the options' filters. */
bool report_analyse(struct report *report, struct error *error);
/* Like report_analyse, for the file at `path`. */
bool report_analyse_file(struct report *report, const char *path, struct error *error);
/* Like report_analyse, for a recording that is open already. The report takes it over. */
bool report_analyse_recording(struct report *report, struct recording *recording, struct error *error);
/* Gathers the findings on the first call, and keeps them. Returns NULL on failure. */
const struct findings *report_find_findings(struct report *report, struct error *error);
void report_deinit(struct report *report);

/* Whether more than one process image passes the filter. */
bool report_has_several_processes(const struct report *report);

/* How many of `count` rows to show: as --top says, or else a screenful of text, or else all. */
size_t report_list_length(const struct report *report, size_t count, size_t lines_per_row);
/* How many rows of this height fit on the screen beside a report's other lines. */
size_t report_screenful(const struct report *report, size_t lines_per_row);

/* These print on standard error, for output that has no place for remarks, such as CSV. */
void report_print_warnings_aside(struct report *report);
void report_print_omission_aside(uint64_t omitted_rows);
