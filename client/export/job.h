/* What the formats of `memtrack export` share. Each has a file here, and a row in client/commands/export.c. */
#pragma once

#include "analysis/growth/history_loader.h"
#include "client/output/json.h"
#include "client/output/report.h"

enum measure { MEASURE_LIVE, MEASURE_ALLOCATED, MEASURE_PEAK, MEASURE_CALLS, MEASURE_LEAKED, MEASURES };

extern const char *const measure_names[MEASURES];

struct export_job {
    struct report *report; /* analysed, and still connected */
    enum measure measure;  /* from --measure, or else the peak */
    VECTOR(char *) notes;  /* what the file leaves out */
};

/* The caller checks the stream for errors, and keeps the file only if this succeeds. */
typedef bool export_writer(struct export_job *job, FILE *out, struct error *error);

export_writer folded_write;
export_writer massif_write;
export_writer perfetto_write;
export_writer pprof_write;
export_writer speedscope_write;

/* Adds a note, which is printed for the user and also written to any format that has a place for remarks. */
void export_note(struct export_job *job, const char *format, ...) PRINTF_LIKE(2);

/* Adds a note that the figures of the heap python are estimates, if that heap passes the filter and was sampled. */
void export_note_estimates(struct export_job *job);
/* Returns "incomplete", "estimated", both, or NULL, for a format that has room for only a word or two. */
const char *export_caveat(const struct export_job *job);
/* Returns a printable line for each remark: whether the recording is complete, its warnings, and the notes. The last
 * line has no newline. The caller frees the text. */
char *export_list_remarks(const struct export_job *job);
/* Writes those remarks as a JSON object, with the members `complete`, `warnings` and `notes`. */
void export_write_remarks(const struct export_job *job, struct json *json, const char *key);

/* The part of a process's life, or of the recording if it is NULL, that lies in the window. It may be empty. */
struct span export_find_span(const struct export_job *job, const struct process *process);
/* Like export_find_span, less any time whose events were dropped. A note then says when `what` begin. */
bool export_find_span_of_events(struct export_job *job, const struct process *process, const char *what,
                                struct span *span, struct error *error);

/* "pid 12, rank 3 on node7: python3 train.py". The caller frees it. */
char *export_describe_process(const struct process *process);
