#include "viewer/top/judging.h"

#include <sys/param.h>

enum { REST_PER_WORK = 9, BUSY_WAIT_MS = 50 };

static void judgement_destroy(struct judgement *judgement)
{
    if (!judgement)
        return;
    VECTOR_EACH (text, &judgement->findings)
        finding_text_deinit(text);
    VECTOR_FREE(&judgement->findings);
    free(judgement->verdict);
    free(judgement->remainder);
    free(judgement->unscanned);
    free(judgement);
}

static bool fill_in(struct judgement *judgement, const struct judging *judging, struct error *error)
{
    CLEANUP(report_deinit) struct report report = {.options = judging->options};
    CLEANUP(findings_deinit) struct findings findings = {0};

    if (!report_analyse_file(&report, judging->path, error) ||
        !findings_gather(&findings, report.analysis, &report.suppressions, error))
        return false;
    VECTOR_EACH (finding, &findings.list)
        *VECTOR_ADD(&judgement->findings) = finding_text_make(&findings, finding, report.analysis);
    judgement->verdict = text_copy(findings.verdict);
    judgement->remainder = text_copy(findings.remainder);
    judgement->unscanned = findings_describe_unscanned(&findings, report.analysis);
    judgement->duration_ms = report.recording->duration_ms;
    judgement->is_final = !report.recording->being_written;
    return true;
}

static void *judge(void *context)
{
    struct judgement *judgement = memory_allocate(1, sizeof *judgement);
    int64_t start_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);
    struct error error;

    judgement->has_failed = !fill_in(judgement, context, &error);
    if (judgement->has_failed)
        judgement->verdict = text_copy(error.message);
    judgement->took_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms;
    return judgement;
}

static void take(struct judging *judging, struct judgement *judgement)
{
    judgement_destroy(judging->latest);
    judging->latest = judgement;
    judging->due_ms =
        judgement ? clock_ms(CLOCK_MONOTONIC) + MAX(judging->interval_ms, judgement->took_ms * REST_PER_WORK) : 0;
}

static bool wants_more(const struct judging *judging)
{
    return !judging->latest || !judging->latest->is_final;
}

static bool take_result(struct judging *judging)
{
    void *judgement = NULL;

    if (pthread_tryjoin_np(judging->thread, &judgement) != 0)
        return false;
    judging->is_busy = false;
    if (judging->is_outdated)
        judgement_destroy(judgement);
    else
        take(judging, judgement);
    judging->is_outdated = false;
    return true;
}

bool judging_poll(struct judging *judging, const struct feed *feed)
{
    bool is_replaced = feed->generation != judging->generation;
    bool is_over = !feed->reading->report.recording->being_written;

    /* Neither the work in progress nor the rest after it holds up the findings of another file, or the final ones. */
    if (is_replaced || is_over != judging->is_over) {
        judging->generation = feed->generation;
        judging->is_over = is_over;
        judging->is_outdated = judging->is_busy;
        judging->due_ms = 0;
    }
    if (is_replaced) {
        take(judging, NULL);
        return true;
    }
    if (judging->is_busy)
        return take_result(judging);
    if (!wants_more(judging) || clock_ms(CLOCK_MONOTONIC) < judging->due_ms)
        return false;
    judging->is_busy = feed_start_thread(&judging->thread, judge, judging);
    if (!judging->is_busy)
        take(judging, judge(judging));
    return !judging->is_busy;
}

int judging_wait_ms(const struct judging *judging, int limit_ms)
{
    if (!wants_more(judging))
        return limit_ms;
    int64_t wait_ms = judging->is_busy ? BUSY_WAIT_MS : MAX(judging->due_ms - clock_ms(CLOCK_MONOTONIC), 0);
    return (int)MIN(wait_ms, limit_ms);
}

void judging_deinit(struct judging *judging)
{
    void *judgement = NULL;

    if (judging->is_busy && pthread_join(judging->thread, &judgement) == 0)
        judgement_destroy(judgement);
    judgement_destroy(judging->latest);
}
