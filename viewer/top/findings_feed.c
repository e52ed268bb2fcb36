#include "viewer/top/findings_feed.h"

enum { REST_PER_WORK = 9, BUSY_WAIT_MS = 50 };

static void update_destroy(struct findings_update *update)
{
    if (!update)
        return;
    VECTOR_EACH (text, &update->findings)
        finding_text_deinit(text);
    VECTOR_FREE(&update->findings);
    free(update->verdict);
    free(update->remainder);
    free(update->unscanned);
    free(update);
}

static bool fill_in(struct findings_update *update, const struct findings_feed *source, struct error *error)
{
    CLEANUP(report_deinit) struct report report = {.options = source->feed->options};
    const struct findings *findings = &report.findings;

    if (!report_analyse_file(&report, source->feed->path, error) || !report_find_findings(&report, error))
        return false;
    VECTOR_EACH (finding, &findings->list)
        *VECTOR_ADD(&update->findings) = finding_text_make(findings, finding, report.analysis);
    update->verdict = text_copy(findings->verdict);
    update->remainder = text_copy(findings->remainder);
    update->unscanned = findings_describe_unscanned(findings, report.analysis);
    update->duration_ms = report.recording->duration_ms;
    update->is_final = !report.recording->being_written;
    return true;
}

static void *gather_update(void *context)
{
    struct findings_update *update = memory_allocate(1, sizeof *update);
    int64_t start_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    struct error error;

    update->has_failed = !fill_in(update, context, &error);
    if (update->has_failed)
        update->verdict = text_copy(error.message);
    update->took_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms;
    return update;
}

static void take(struct findings_feed *source, struct findings_update *update)
{
    update_destroy(source->latest);
    source->latest = update;
    source->job.due_ms =
        update ? clock_ms(CLOCK_MONOTONIC) + MAX(source->feed->interval_ms, update->took_ms * REST_PER_WORK) : 0;
}

static bool wants_more(const struct findings_feed *source)
{
    return !source->latest || !source->latest->is_final;
}

bool findings_feed_poll(struct findings_feed *source)
{
    const struct feed *feed = source->feed;
    bool is_replaced = feed->generation != source->generation;
    bool is_over = !feed->refresh->report.recording->being_written;

    /* When the recording ends or is replaced, the work in progress is thrown away and the next run is due at once. */
    if (is_replaced || is_over != source->is_over) {
        source->generation = feed->generation;
        source->is_over = is_over;
        source->is_outdated = source->job.is_running;
        source->job.due_ms = 0;
    }
    if (is_replaced) {
        take(source, NULL);
        return true;
    }
    void *update = NULL;
    if (!wants_more(source) || !background_job_poll(&source->job, gather_update, source, &update))
        return false;
    if (source->is_outdated)
        update_destroy(update);
    else
        take(source, update);
    source->is_outdated = false;
    return true;
}

int findings_feed_wait_ms(const struct findings_feed *source, int limit_ms)
{
    return wants_more(source) ? background_job_wait_ms(&source->job, BUSY_WAIT_MS, limit_ms) : limit_ms;
}

void findings_feed_deinit(struct findings_feed *source)
{
    update_destroy(background_job_finish(&source->job));
    update_destroy(source->latest);
}
