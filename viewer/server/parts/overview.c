#include "analysis/holders/snapshot_set.h"
#include "base/clock.h"
#include "viewer/server/parts/parts.h"

static void put_process(struct json *json, const struct filter *filter, const struct process *process)
{
    const struct process_row *row = &process->row;

    json_put_count(json, "id", row->id);
    json_put_signed(json, "pid", row->pid);
    json_put_text(json, "command", row->command);
    json_put_text(json, "origin", process_origin_names[row->origin]);
    json_put_text(json, "host", row->host);
    json_put_known(json, "rank", row->rank);
    json_put_text(json, "ending", process_ending_names[row->ending]);
    json_put_known(json, "signal", row->signal);
    json_put_count(json, "modules", process->modules.count);
    JSON_ARRAY (json, "heaps") {
        VECTOR_EACH (heap, &process->heaps) {
            if (!filter_has_heap(filter, heap) || (!heap->allocs && heap != selection_first_heap(filter, process)))
                continue;
            JSON_OBJECT (json, NULL) {
                json_put_text(json, "name", heap->name);
                json_put_count(json, "peak_bytes", heap->peak_bytes);
                json_put_flag(json, "estimated", heap->sample_bytes);
            }
        }
    }
}

static bool put_processes(struct json *json, struct session *session, struct error *error)
{
    struct recording *recording = session->report->recording;

    JSON_ARRAY (json, "processes") {
        VECTOR_EACH (process, &recording->processes) {
            AUTO_FREE_VECTOR struct snapshot_rows rows = {0};

            if (!selection_first_heap(&session->filter, process))
                continue;
            if (!snapshot_rows_load(&rows, recording, process, error))
                return false;
            JSON_OBJECT (json, NULL) {
                put_process(json, &session->filter, process);
                json_put_count(json, "snapshots", rows.count);
                json_put_count(json, "snapshot_bytes", rows.count ? rows.items[rows.count - 1].anonymous_bytes : 0);
            }
        }
    }
    return true;
}

/* The page shows the age of its figures by itself. And though `export` warns that a snapshot has no allocations, the
 * page that it saves has the holders. */
static bool concerns_page(const char *warning)
{
    static const char only_snapshots[] = "this file is a snapshot,";

    return !selection_is_age_warning(warning) && strncmp(warning, only_snapshots, strlen(only_snapshots)) != 0;
}

static void put_file_options(struct json *json, const char *option, const argument_vector *paths)
{
    VECTOR_EACH (path, paths) {
        json_put_text(json, NULL, option);
        json_put_text(json, NULL, *path);
    }
}

bool part_write_overview(struct json *json, struct session *session, const struct query *query UNUSED,
                         struct error *error)
{
    const struct report *report = session->report;
    const struct recording *recording = report->recording;
    const struct options *options = report->options;
    int64_t age_ms = MAX(clock_ms(CLOCK_REALTIME) - recording->committed_unix_ms, 0);

    json_put_text(json, "path", recording->path);
    json_put_signed(json, "started_unix_ms", recording->started_unix_ms);
    json_put_count(json, "reading", session->load_count);
    json_put_signed(json, "duration_ms", recording->duration_ms);
    json_put_signed(json, "age_ms", recording->being_written ? age_ms : 0);
    json_put_flag(json, "complete", recording->complete);
    json_put_flag(json, "being_written", recording->being_written);
    json_put_flag(json, "has_python", report->analysis->stacks.has_python);
    json_put_flag(json, "has_only_snapshots", recording_has_only_snapshots(recording));
    JSON_ARRAY (json, "warnings")
        VECTOR_EACH (warning, &report->warnings)
            if (concerns_page(*warning))
                json_put_text(json, NULL, *warning);
    JSON_ARRAY (json, "marks")
        VECTOR_EACH (mark, &recording->marks)
            part_put_moment(json, mark->name, mark->ms);
    if (!put_processes(json, session, error))
        return false;
    json_put_text(json, "module", options->filter.module);
    json_put_text(json, "under", options->filter.under);
    json_put_text(json, "from", options->from);
    json_put_text(json, "to", options->to);
    JSON_ARRAY (json, "wrapper_options")
        put_file_options(json, "--wrappers", &options->wrapper_files);
    JSON_ARRAY (json, "suppression_options") {
        put_file_options(json, "--suppressions", &options->suppression_files);
        if (options->no_built_in_suppressions)
            json_put_text(json, NULL, "--no-built-in-suppressions");
    }
    return true;
}
