#include "client/export/job.h"

#include "base/text.h"
#include "base/units.h"
#include "store/tables/dropped_events.h"

enum { COMMAND_WIDTH = 80 };

const char *const measure_names[MEASURES] = {
    [MEASURE_LIVE] = "live",   [MEASURE_ALLOCATED] = "allocated", [MEASURE_PEAK] = "peak",
    [MEASURE_CALLS] = "calls", [MEASURE_LEAKED] = "leaked",
};

void export_note(struct export_job *job, const char *format, ...)
{
    *VECTOR_ADD(&job->notes) = TEXT_FORMAT_ARGUMENTS(format);
}

const char *export_caveat(const struct export_job *job)
{
    const struct filter *filter = &job->report->analysis->filter;
    const struct recording *recording = job->report->recording;
    bool is_estimated = recording->estimated || (filter->heap && filter_find_sample_bytes(filter, recording));

    if (recording->complete)
        return is_estimated ? "estimated" : NULL;
    return is_estimated ? "incomplete, estimated" : "incomplete";
}

void export_note_estimates(struct export_job *job)
{
    uint64_t sample_bytes = filter_find_sample_bytes(&job->report->analysis->filter, job->report->recording);

    if (sample_bytes && !job->report->recording->estimated)
        export_note(job, "the figures of the heap python are estimates, from one object for about every %s",
                    size_format(sample_bytes).text);
}

static void append_remark(char **remarks, const char *kind, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    text_append(remarks, "\n", "%s: %s", kind, printable);
}

char *export_list_remarks(const struct export_job *job)
{
    char *remarks = text_format("the recording is %s",
                                job->report->recording->complete ? "complete" : "incomplete: some records were lost");

    VECTOR_EACH (warning, &job->report->warnings)
        append_remark(&remarks, "warning", *warning);
    VECTOR_EACH (note, &job->notes)
        append_remark(&remarks, "note", *note);
    return remarks;
}

void export_write_remarks(const struct export_job *job, struct json *json, const char *key)
{
    JSON_OBJECT (json, key) {
        json_put_flag(json, "complete", job->report->recording->complete);
        json_put_texts(json, "warnings", (const char *const *)job->report->warnings.items, job->report->warnings.count);
        json_put_texts(json, "notes", (const char *const *)job->notes.items, job->notes.count);
    }
}

struct span export_find_span(const struct export_job *job, const struct process *process)
{
    const struct filter *filter = &job->report->analysis->filter;
    int64_t last_ms = process ? analysis_end_ms(job->report->analysis, process) : job->report->recording->duration_ms;
    int64_t start_ms = MAX(process ? MAX(process->row.started_ms, 0) : 0, filter->from_ms);

    return (struct span){start_ms, MAX(MIN(last_ms, filter->to_ms - 1) + 1, start_ms)};
}

bool export_find_span_of_events(struct export_job *job, const struct process *process, const char *what,
                                struct span *span, struct error *error)
{
    struct dropped_events dropped;

    *span = export_find_span(job, process);
    if (!dropped_events_load(&dropped, job->report->recording, process->row.id, error))
        return false;
    if (dropped.events && span->start_ms <= dropped.until_ms) {
        span->start_ms = MIN(dropped.until_ms, span->end_ms - 1) + 1;
        export_note(job,
                    "the %s of %s begin after %s, since earlier events were dropped to keep the file under --max-size",
                    what, process->title, duration_format(dropped.until_ms).text);
    }
    return dropped_events_warn(job->report->recording, process->row.id, span->start_ms, error);
}

char *export_describe_process(const struct process *process)
{
    AUTO_FREE char *printable = text_printable(process->row.command);
    AUTO_FREE char *command = text_elide(printable, COMMAND_WIDTH);
    char *text = text_format("pid %d", process->row.pid);

    if (process->row.rank != STORE_UNKNOWN)
        text_append(&text, ", ", "rank %d", process->row.rank);
    if (process->row.host)
        text_append(&text, " on ", "%s", process->row.host);
    text_append(&text, ": ", "%s", command);
    return text;
}
