#include "store/merge/merge.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "config.h"
#include "store/batch_executor.h"
#include "store/format/sqlite.h"
#include "store/merge/shared.h"
#include "store/merge/table_copy.h"
#include "store/write/atomic_recording.h"
#include "store/write/output_file.h"

struct merger {
    const struct merge_plan *plan;
    struct atomic_recording output;
    struct batch_executor executor;
    struct batch batch;
    struct shared_rows shared;
    struct interner images;           /* a key for each process image so far, which no image on any machine shares */
    VECTOR(const char *) image_paths; /* the input that has each of those images */
    VECTOR(uint32_t) unfinished;      /* the ids of the processes whose sites are out of date */
    uint32_t processes;
    int64_t started_unix_ms;
    int64_t duration_ms;
};

static void merger_deinit(struct merger *merger)
{
    batch_executor_deinit(&merger->executor);
    atomic_recording_deinit(&merger->output);
    batch_deinit(&merger->batch);
    shared_rows_deinit(&merger->shared);
    interner_deinit(&merger->images);
    VECTOR_FREE(&merger->image_paths);
    VECTOR_FREE(&merger->unfinished);
}

static bool check_output(const struct merge_plan *plan, struct error *error)
{
    struct stat output;
    struct stat input;
    bool exists = stat(plan->output, &output) == 0;

    for (size_t index = 0; exists && index < plan->input_count; index++)
        if (stat(plan->inputs[index], &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_set(error, "%s is both the result and one of the recordings; choose another file with -o",
                             plan->output);
    return output_file_check(plan->output, plan->replaces, error);
}

/* Finds the earliest start, and refuses an input that repeats a process of another. A shell glob easily takes in the
 * result of an earlier merge, whose processes would count twice. */
static bool check_input(struct merger *merger, const char *path, struct error *error)
{
    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, error);
    size_t earlier = merger->image_paths.count;

    if (!recording)
        return false;
    if (recording->started_unix_ms < 0 || recording->started_unix_ms > INT64_MAX / 2 ||
        (uint64_t)recording->duration_ms > INT64_MAX / 2)
        return recording_report_damage(recording, error);
    if (recording->started_unix_ms)
        merger->started_unix_ms = MIN(merger->started_unix_ms, recording->started_unix_ms);
    VECTOR_EACH (process, &recording->processes) {
        const struct process_row *row = &process->row;
        AUTO_FREE char *key =
            text_format("%s %d %d %" PRIu64 " %s", row->host ? row->host : "", row->pid, row->rank,
                        (uint64_t)recording->started_unix_ms + (uint64_t)row->started_ms, row->command);
        uint32_t number = interner_add_text(&merger->images, key);

        if (number <= earlier)
            return error_set(error, "%s and %s both hold %s, which would count twice; leave one of them out",
                             merger->image_paths.items[number - 1], path, process->title);
        if (number > merger->image_paths.count)
            *VECTOR_ADD(&merger->image_paths) = path;
    }
    return true;
}

/* Keeps what concerned a whole source from seeming to concern the other sources too. Its marks go to its first process,
 * and its warnings name its file. They get the process 0 until the end, so that the next source does not take them. An
 * image that had not ended is ended with its own recording, or it would seem to run as long as the longest one. */
static bool confine_to_source(struct merger *merger, const struct source *source, struct error *error)
{
    const struct recording *recording = source->recording;
    int64_t end_ms = source->delay_ms + recording->duration_ms;
    uint32_t first_id = source->earlier_processes + 1;
    char *sql = sqlite3_mprintf(
        "UPDATE processes SET ending = 'detach', ended_ms = %lld WHERE ending IS NULL;"
        "UPDATE marks SET process_id = nullif(%u, 0) WHERE process_id IS NULL;"
        "UPDATE warnings SET message = 'in ' || %Q || ': ' || message, process_id = 0 WHERE process_id IS NULL",
        (long long)end_ms, recording->processes.count ? first_id : 0, recording->path);
    bool updated = database_execute(&merger->output.database, sql, error);

    sqlite3_free(sql);
    merger->duration_ms = MAX(merger->duration_ms, end_ms);
    return updated;
}

static void note_unfinished(struct merger *merger, const struct source *source)
{
    const struct recording *recording = source->recording;
    const char *message = recording->being_written
                              ? "it was still being written when it was merged, so the rest is missing"
                              : "memtrackd was stopped before it finished, so all after its last commit is missing";

    batch_put_warning(&merger->batch, &(struct warning_row){.lost = true, .message = message});
    VECTOR_EACH (process, &recording->processes)
        *VECTOR_ADD(&merger->unfinished) = source->earlier_processes + process->row.id;
}

static bool note_failure_reason(sqlite3_stmt *row, void *batch)
{
    batch_put_warning(batch, &(struct warning_row){.lost = true, .message = column_text(row, 2)});
    return true;
}

static bool add_recording(struct merger *merger, const char *path, struct error *error)
{
    CLEANUP(source_deinit)
    struct source source = {.recording = recording_open(path, error), .earlier_processes = merger->processes};

    if (!source.recording || !shared_rows_add(&merger->shared, &source, &merger->batch, error))
        return false;
    source.delay_ms = MAX(source.recording->started_unix_ms - merger->started_unix_ms, 0);
    merger->processes += (uint32_t)source.recording->processes.count;
    if (!source.recording->finished)
        note_unfinished(merger, &source);
    return database_select(&source.recording->database, SCHEMA_SELECT_FAILURE_REASON, 0, note_failure_reason,
                           &merger->batch, error) &&
           batch_executor_drain(&merger->executor, &merger->batch, error) &&
           table_copy_all(&merger->output.database, &source, error) && confine_to_source(merger, &source, error);
}

static bool refresh_sites(struct merger *merger, struct error *error)
{
    CLEANUP(cleanup_recording) struct recording *merged = recording_borrow(merger->output.database.connection, error);

    return merged &&
           merger->plan->fill_sites(merged, merger->unfinished.items, merger->unfinished.count, &merger->batch, error);
}

static bool finish(struct merger *merger, struct error *error)
{
    static const char last_changes[] = "UPDATE warnings SET process_id = NULL WHERE process_id = 0;"
                                       "INSERT INTO recording SELECT 'host', host FROM processes GROUP BY host"
                                       " HAVING count(*) = (SELECT count(*) FROM processes)";

    batch_put_text_fact(&merger->batch, "version", PACKAGE_VERSION);
    if (merger->started_unix_ms != INT64_MAX)
        batch_put_number_fact(&merger->batch, "started_unix_ms", merger->started_unix_ms);
    batch_put_number_fact(&merger->batch, "duration_ms", merger->duration_ms);
    batch_put_number_fact(&merger->batch, "finished", 1);
    return database_execute(&merger->output.database, last_changes, error) &&
           (!merger->unfinished.count || refresh_sites(merger, error)) &&
           batch_executor_drain(&merger->executor, &merger->batch, error) &&
           database_execute(&merger->output.database, "COMMIT", error);
}

bool merge_recordings(const struct merge_plan *plan, struct error *error)
{
    CLEANUP(merger_deinit) struct merger merger = {.plan = plan, .started_unix_ms = INT64_MAX};

    if (!check_output(plan, error))
        return false;
    /* Each input is opened twice and not kept open, since there may be more inputs than descriptors. */
    for (size_t index = 0; index < plan->input_count; index++)
        if (!check_input(&merger, plan->inputs[index], error))
            return false;
    if (!atomic_recording_begin(&merger.output, plan->output, error) ||
        !schema_create(&merger.output.database, error) || !database_begin(&merger.output.database, error))
        return false;
    merger.executor.database = merger.output.database;
    for (size_t index = 0; index < plan->input_count; index++)
        if (!add_recording(&merger, plan->inputs[index], error))
            return false;
    return finish(&merger, error) && check_output(plan, error) && atomic_recording_publish(&merger.output, error);
}
