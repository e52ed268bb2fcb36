#include "client/output/report.h"

#include <glob.h>
#include <sys/stat.h>

#include "analysis/holders/snapshot_set.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"
#include "process/request.h"
#include "process/snapshot_request.h"
#include "store/tables/stored_scan.h"

enum { MIN_SCREENFUL = 5, MAX_SCREENFUL = 20, LINES_BESIDE_ROWS = 12 };

static const char default_pattern[] = "memtrack.*.db";

static char *find_newest(struct error *error)
{
    struct timespec newest_time = {0};
    const char *newest = NULL;
    glob_t found = {0};
    struct stat status;

    glob(default_pattern, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        if (stat(found.gl_pathv[index], &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (status.st_mtim.tv_sec > newest_time.tv_sec ||
            (status.st_mtim.tv_sec == newest_time.tv_sec && status.st_mtim.tv_nsec >= newest_time.tv_nsec)) {
            newest = found.gl_pathv[index];
            newest_time = status.st_mtim;
        }
    }
    if (newest)
        terminal_print_line(stderr, "memtrack: reading %s, the newest recording here", newest);
    else
        error_set(error, "there is no %s here; name a recording, or make one with 'memtrackd run -- COMMAND'",
                  default_pattern);
    char *path = text_copy(newest);
    globfree(&found);
    return path;
}

/* Text and CSV fold the same warning of several processes into one. JSON is read by programs, so it keeps them all. */
static void add_recorded_warnings(struct report *report)
{
    const struct recording *recording = report->recording;

    if (report->options->format != FORMAT_JSON) {
        warning_texts_add_folded(&report->warnings, recording, recording->warnings.items, recording->warnings.count);
        return;
    }
    VECTOR_EACH (warning, &recording->warnings)
        *VECTOR_ADD(&report->warnings) = warning_describe(recording, warning);
}

/* A warning that arises during the analysis goes first, since a text report shows only the first few. */
static void add_late_warning(void *context, const char *message)
{
    struct report *report = context;

    *VECTOR_ADD_FIRST(&report->warnings) = text_copy(message);
}

static void take_recording(struct report *report, struct recording *recording)
{
    report->terminal = terminal_describe(stdout);
    report->recording = recording;
    add_recorded_warnings(report);
    recording->on_warning = add_late_warning;
    recording->warning_context = report;
}

bool report_open(struct report *report, const char *path, struct error *error)
{
    AUTO_FREE char *chosen = path ? text_copy(path) : find_newest(error);
    struct recording *recording = chosen ? recording_open(chosen, error) : NULL;

    if (recording)
        take_recording(report, recording);
    return recording != NULL;
}

static void close_recording(struct report *report)
{
    warning_texts_deinit(&report->warnings);
    recording_close(report->recording);
    report->recording = NULL;
}

static bool load_wrappers(struct report *report, struct error *error)
{
    wrappers_add_built_in(&report->wrappers);
    if (!wrappers_add_configured(&report->wrappers, error))
        return false;
    VECTOR_EACH (path, &report->options->wrapper_files)
        if (!wrappers_add_file(&report->wrappers, *path, error))
            return false;
    return true;
}

static bool none_pass(const bool *passing, size_t count)
{
    return passing && !memchr(passing, true, count);
}

static bool has_fail_on_option(const struct options *options)
{
    for (size_t kind = 0; kind < FAIL_ON_KINDS; kind++)
        if (options->fail_on[kind].is_set)
            return true;
    return options->fail_on_error;
}

/* An empty report reads as "no leaks", so a filter that could never match is worth a warning. With a --fail-on option
 * it is an error, since the check would pass whatever the program did. */
static bool check_for_empty_filters(struct report *report, struct error *error)
{
    const struct analysis *analysis = report->analysis;
    const struct filter *filter = &analysis->filter;
    size_t earlier = report->warnings.count;

    if (none_pass(analysis->passing_binaries, report->recording->binaries.count + 1))
        *VECTOR_ADD(&report->warnings) =
            text_format("no module matches '%s'; a glob covers the whole name, as in '*torch*'", filter->module);
    if (none_pass(analysis->passing_stacks, analysis->stacks.nodes.count))
        *VECTOR_ADD(&report->warnings) =
            text_format("no module or function on any stack matches '%s'; a glob covers the whole name, as in '*conv*'",
                        filter->under);
    if (filter->windowed && filter->from_ms > report->recording->duration_ms)
        *VECTOR_ADD(&report->warnings) = text_format("the window begins after the recording, which lasts %s",
                                                     duration_format(report->recording->duration_ms).text);
    if (report->warnings.count > earlier && has_fail_on_option(report->options))
        return error_set(error, "the --fail-on option has nothing to judge: %s", report->warnings.items[earlier]);
    return true;
}

static bool load_suppressions(struct report *report, struct error *error)
{
    if (!report->options->no_built_in_suppressions)
        suppressions_add_built_in(&report->suppressions);
    VECTOR_EACH (path, &report->options->suppression_files)
        if (!suppressions_add_file(&report->suppressions, *path, error))
            return false;
    return true;
}

/* Fails if a requested scan has failed. The process may have an older scan, which must not be taken for the new one. */
static bool check_scans(struct report *report, int64_t requested_ms, struct error *error)
{
    struct recording *recording = report->recording;

    for (size_t left = recording->warnings.count; left > 0; left--) {
        const struct warning_row *warning = &recording->warnings.items[left - 1];
        const struct process *process = recording_find_process(recording, warning->process_id);
        CLEANUP(stored_scan_deinit) struct stored_scan scan = {0};

        if (!process || process->row.ended_ms != STORE_UNKNOWN || !text_starts_with(warning->message, SCAN_FAILURE) ||
            !filter_has_process(&report->options->filter, process))
            continue;
        if (!stored_scan_load(&scan, recording, process, error))
            return false;
        if (!scan.exists || scan.row.ms < requested_ms)
            return error_set(error, "%s: %s", process->title, warning->message);
    }
    return true;
}

static bool runs_python(const struct process *process)
{
    VECTOR_EACH (heap, &process->heaps)
        if (heap->traits.holds_python_objects)
            return true;
    return false;
}

/* A scan cannot say which Python variable keeps a block, so --why takes a snapshot too. Returns the first failure,
 * which the caller frees, or NULL. */
static char *request_snapshots(const struct report *report)
{
    VECTOR_EACH (process, &report->recording->processes) {
        struct recorded_snapshot snapshot;
        struct error error;

        if (process->row.ended_ms == STORE_UNKNOWN && filter_has_process(&report->options->filter, process) &&
            runs_python(process) &&
            !snapshot_request_make(report->recording->socket, process->row.pid, false, &snapshot, &error))
            return text_format("no snapshot of %s could be taken: %s", process->title, error.message);
    }
    return NULL;
}

/* Asks the daemon for a scan. The recording is then opened again, since an open reader does not see later writes. */
static bool request_scan(struct report *report, struct error *error)
{
    const struct recording *recording = report->recording;
    AUTO_FREE char *path = text_copy(recording->path);
    struct wire_reply reply;

    if (!recording->being_written || !recording->socket)
        return error_set(error, "%s is no longer being recorded, so there is nothing to scan; leave out --scan", path);
    bool has_every_block = false;
    VECTOR_EACH (process, &recording->processes)
        if (!process->row.sample_bytes && filter_has_process(&report->options->filter, process))
            has_every_block = true;
    if (recording->estimated && !has_every_block)
        return error_set(error, "a scan needs every block, and %s has only samples; record without --sample", path);
    recording_disconnect(report->recording);
    if (!request_make(recording->socket, WIRE_REQUEST_SCAN, unit_text("%d", report->options->filter.pid).text, &reply,
                      error))
        return false;
    AUTO_FREE char *failure = report->options->why ? request_snapshots(report) : NULL;
    close_recording(report);
    if (!report_open(report, path, error))
        return false;
    if (failure)
        add_late_warning(report, failure);
    return check_scans(report, reply.ms - 1, error);
}

bool report_analyse(struct report *report, struct error *error)
{
    return report_analyse_file(report, report->options->operands.count ? report->options->operands.items[0] : NULL,
                               error);
}

/* An empty report on allocations would read as good news. */
static void warn_of_only_snapshots(struct report *report)
{
    const struct command *command = report->options->command;

    if (!recording_has_only_snapshots(report->recording) || (command && command->reads_snapshots))
        return;
    AUTO_FREE char *operand = shell_quote_path(report->recording->path);
    *VECTOR_ADD_FIRST(&report->warnings) = text_format(
        "this file is a snapshot, with no allocations in it; see what keeps the memory with: memtrack holders %s",
        operand);
}

static bool create_analysis(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    struct filter filter = options->filter;

    if (!filter_set_window(&filter, report->recording, options->from, options->to, error))
        return false;
    warn_of_only_snapshots(report);
    report->analysis = analysis_create(report->recording, &report->wrappers, &filter, error);
    return report->analysis && check_for_empty_filters(report, error);
}

bool report_analyse_file(struct report *report, const char *path, struct error *error)
{
    return load_wrappers(report, error) && load_suppressions(report, error) && report_open(report, path, error) &&
           (!report->options->scan || request_scan(report, error)) && create_analysis(report, error);
}

bool report_analyse_recording(struct report *report, struct recording *recording, struct error *error)
{
    take_recording(report, recording);
    return load_wrappers(report, error) && load_suppressions(report, error) && create_analysis(report, error);
}

const struct findings *report_find_findings(struct report *report, struct error *error)
{
    if (!report->has_findings)
        report->has_findings = findings_gather(&report->findings, report->analysis, &report->suppressions, error);
    return report->has_findings ? &report->findings : NULL;
}

void report_deinit(struct report *report)
{
    findings_deinit(&report->findings);
    analysis_destroy(report->analysis);
    wrappers_deinit(&report->wrappers);
    suppressions_deinit(&report->suppressions);
    VECTOR_FREE_EACH(&report->failed_checks, free);
    VECTOR_FREE(&report->ranks.odd);
    close_recording(report);
}

bool report_has_several_processes(const struct report *report)
{
    size_t count = 0;

    VECTOR_EACH (process, &report->recording->processes)
        if (filter_has_process(&report->analysis->filter, process))
            count++;
    return count > 1;
}

size_t report_screenful(const struct report *report, size_t lines_per_row)
{
    size_t lines = report->terminal.lines;

    if (!lines)
        return MAX_SCREENFUL;
    size_t rows = (MAX(lines, LINES_BESIDE_ROWS) - LINES_BESIDE_ROWS) / lines_per_row;
    return MIN(MAX(rows, MIN_SCREENFUL), MAX_SCREENFUL);
}

size_t report_list_length(const struct report *report, size_t count, size_t lines_per_row)
{
    size_t by_default = report->options->format == FORMAT_TEXT ? report_screenful(report, lines_per_row) : SIZE_MAX;

    return MIN(options_row_limit(report->options, by_default), count);
}

void report_print_warnings_aside(struct report *report)
{
    if (report->recording && !report->recording->complete)
        terminal_print_line(stderr, "memtrack: %s is incomplete: some records were lost", report->recording->path);
    VECTOR_EACH (warning, &report->warnings)
        terminal_print_line(stderr, "memtrack: warning: %s", *warning);
}

void report_print_omission_aside(uint64_t omitted_rows)
{
    fflush(stdout);
    terminal_print_line(stderr, "memtrack: %s more row%s not shown; --top 0 shows all", count_format(omitted_rows).text,
                        plural(omitted_rows));
}
