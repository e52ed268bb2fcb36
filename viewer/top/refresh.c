#include "viewer/top/refresh.h"

#include "analysis/reports/selection.h"
#include "base/clock.h"
#include "store/tables/memory_history.h"

/* One process's share of a chart, while it is being built. Each level holds until the next one is added. */
struct curve {
    int64_t duration_ms;
    size_t point;
    uint64_t level;
    uint64_t points[CHART_POINTS];
};

static void curve_extend(struct curve *curve, int64_t ms)
{
    double point = (double)ms * CHART_POINTS / ((double)curve->duration_ms + 1);

    while (curve->point + 1 < CHART_POINTS && (double)curve->point + 1 <= point)
        curve->points[++curve->point] = curve->level;
}

static void curve_add(struct curve *curve, int64_t ms, uint64_t level)
{
    curve_extend(curve, ms);
    curve->level = level;
    curve->points[curve->point] = MAX(curve->points[curve->point], level);
}

static void curve_finish(struct curve *curve, const struct process *process, struct chart *chart)
{
    curve_extend(curve, process->row.ended_ms == STORE_UNKNOWN ? curve->duration_ms : process->row.ended_ms);
    chart->latest += curve->level;
    for (size_t point = 0; point < CHART_POINTS; point++)
        chart->points[point] += curve->points[point];
}

const struct chart *refresh_find_heap(const struct refresh *refresh, const char *name)
{
    VECTOR_EACH (chart, &refresh->heaps)
        if (strcmp(chart->name, name) == 0)
            return chart;
    return NULL;
}

static bool add_heaps(struct refresh *refresh, const struct process *process, struct error *error)
{
    AUTO_FREE_VECTOR struct timeline timeline = {0};

    if (!timeline_load(&timeline, refresh->report.recording, process, error))
        return false;
    VECTOR_EACH (heap, &process->heaps) {
        struct curve curve = {.duration_ms = refresh->snapshot->ms};

        if (!heap->allocs)
            continue;
        if (!refresh_find_heap(refresh, heap->name))
            VECTOR_ADD(&refresh->heaps)->name = heap->name;
        VECTOR_EACH (point, &timeline)
            if (point->heap == heap->name)
                curve_add(&curve, point->ms, point->live_bytes);
        curve_finish(&curve, process, (struct chart *)refresh_find_heap(refresh, heap->name));
    }
    return true;
}

static bool add_resident(struct refresh *refresh, const struct process *process, struct error *error)
{
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    struct curve curve = {.duration_ms = refresh->snapshot->ms};

    if (!memory_history_load(&history, refresh->report.recording, process, error))
        return false;
    VECTOR_EACH (sample, &history.samples)
        curve_add(&curve, sample->ms, refresh->process_count > 1 ? sample->pss : sample->rss);
    curve_finish(&curve, process, &refresh->resident);
    return true;
}

/* Once all processes have ended, the peak is shown. Their last samples are of different moments, and do not add up. */
static void name_resident(struct refresh *refresh)
{
    struct chart *resident = &refresh->resident;

    resident->name = refresh->process_count > 1 ? "PSS" : "RSS";
    if (refresh->snapshot->has_running)
        return;
    resident->name = refresh->process_count > 1 ? "peak PSS" : "peak RSS";
    resident->latest = 0;
    for (size_t point = 0; point < CHART_POINTS; point++)
        resident->latest = MAX(resident->latest, resident->points[point]);
}

/* top always shows a recording in progress, so this warning says nothing, and would hide the ones that matter. */
static void drop_age_warning(struct report *report)
{
    size_t kept = 0;

    VECTOR_EACH (warning, &report->warnings) {
        if (selection_is_age_warning(*warning))
            free(*warning);
        else
            report->warnings.items[kept++] = *warning;
    }
    report->warnings.count = kept;
}

static bool load(struct refresh *refresh, const char *path, struct error *error)
{
    struct report *report = &refresh->report;

    if (!report_analyse_file(report, path, error) || !counter_snapshot_take(refresh->snapshot, report->analysis, error))
        return false;
    VECTOR_EACH (process, &report->recording->processes) {
        if (!counter_snapshot_has_process(refresh->snapshot, process))
            continue;
        if (!refresh->first_process)
            refresh->first_process = process;
        refresh->process_count++;
    }
    VECTOR_ADD(&refresh->heaps)->name = HEAP_NAME_MALLOC;
    VECTOR_EACH (process, &report->recording->processes)
        if (counter_snapshot_has_process(refresh->snapshot, process) &&
            (!add_heaps(refresh, process, error) || !add_resident(refresh, process, error)))
            return false;
    recording_disconnect(report->recording);
    name_resident(refresh);
    drop_age_warning(report);
    /* These calls fill slow caches. Filling them on this thread keeps the first key press from waiting. */
    analysis_python_frame(report->analysis, 0);
    analysis_is_interpreter(report->analysis, 0);
    return true;
}

struct refresh *refresh_create(struct options *options, const char *path, struct error *error)
{
    struct refresh *refresh = memory_allocate(1, sizeof *refresh);
    int64_t start_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);

    refresh->report.options = options;
    refresh->snapshot = memory_allocate(1, sizeof *refresh->snapshot);
    if (!load(refresh, path, error)) {
        refresh_destroy(refresh);
        return NULL;
    }
    refresh->took_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms;
    return refresh;
}

void refresh_destroy(struct refresh *refresh)
{
    if (!refresh)
        return;
    if (refresh->snapshot)
        counter_snapshot_deinit(refresh->snapshot);
    free(refresh->snapshot);
    VECTOR_FREE(&refresh->heaps);
    report_deinit(&refresh->report);
    free(refresh);
}
