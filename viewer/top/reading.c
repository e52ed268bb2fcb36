#include "viewer/top/reading.h"

#include <sys/param.h>

#include "base/constants.h"
#include "store/inspections.h"
#include "viewer/server/session.h"

int64_t clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

/* One process's part of a history. A level holds until the next. */
struct trace {
    int64_t duration_ms;
    size_t point;
    uint64_t level;
    uint64_t points[HISTORY_POINTS];
};

static void trace_extend(struct trace *trace, int64_t ms)
{
    double point = (double)ms * HISTORY_POINTS / ((double)trace->duration_ms + 1);

    while (trace->point + 1 < HISTORY_POINTS && (double)trace->point + 1 <= point)
        trace->points[++trace->point] = trace->level;
}

static void trace_add(struct trace *trace, int64_t ms, uint64_t level)
{
    trace_extend(trace, ms);
    trace->level = level;
    trace->points[trace->point] = MAX(trace->points[trace->point], level);
}

static void trace_finish(struct trace *trace, const struct process *process, struct history *history)
{
    trace_extend(trace, process->row.ended_ms == STORE_UNKNOWN ? trace->duration_ms : process->row.ended_ms);
    history->latest += trace->level;
    for (size_t point = 0; point < HISTORY_POINTS; point++)
        history->points[point] += trace->points[point];
}

const struct history *reading_find_heap(const struct reading *reading, const char *name)
{
    VECTOR_EACH (history, &reading->heaps)
        if (strcmp(history->name, name) == 0)
            return history;
    return NULL;
}

static bool add_heaps(struct reading *reading, const struct process *process, struct error *error)
{
    CLEANUP(timeline_deinit) struct timeline timeline = {0};

    if (!timeline_load(&timeline, reading->report.recording, process, error))
        return false;
    VECTOR_EACH (heap, &process->heaps) {
        struct trace trace = {.duration_ms = reading->counter_snapshot->ms};

        if (!heap->allocs)
            continue;
        if (!reading_find_heap(reading, heap->name))
            VECTOR_ADD(&reading->heaps)->name = heap->name;
        VECTOR_EACH (point, &timeline)
            if (point->heap == heap->name)
                trace_add(&trace, point->ms, point->live_bytes);
        trace_finish(&trace, process, (struct history *)reading_find_heap(reading, heap->name));
    }
    return true;
}

static bool add_resident(struct reading *reading, const struct process *process, struct error *error)
{
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    struct trace trace = {.duration_ms = reading->counter_snapshot->ms};

    if (!memory_history_load(&history, reading->report.recording, process, error))
        return false;
    VECTOR_EACH (sample, &history.samples)
        trace_add(&trace, sample->ms, reading->process_count > 1 ? sample->pss : sample->rss);
    trace_finish(&trace, process, &reading->resident);
    return true;
}

/* The last samples of processes that have ended are of different moments, so their sum would mean nothing. */
static void name_resident(struct reading *reading)
{
    struct history *resident = &reading->resident;

    resident->name = reading->process_count > 1 ? "PSS" : "RSS";
    if (reading->counter_snapshot->has_running)
        return;
    resident->name = reading->process_count > 1 ? "peak PSS" : "peak RSS";
    resident->latest = 0;
    for (size_t point = 0; point < HISTORY_POINTS; point++)
        resident->latest = MAX(resident->latest, resident->points[point]);
}

/* It is no news here, and would hide the warnings that are. */
static void drop_remark_on_writing(struct report *report)
{
    size_t kept = 0;

    VECTOR_EACH (warning, &report->warnings) {
        if (warning_is_about_age(*warning))
            free(*warning);
        else
            report->warnings.items[kept++] = *warning;
    }
    report->warnings.count = kept;
}

static bool load(struct reading *reading, const char *path, struct error *error)
{
    struct report *report = &reading->report;

    if (!report_analyse_file(report, path, error) ||
        !counter_snapshot_take(reading->counter_snapshot, report->analysis, error))
        return false;
    VECTOR_EACH (process, &report->recording->processes)
        if (counter_snapshot_has_process(reading->counter_snapshot, process) && !reading->process_count++)
            reading->first_process = process;
    VECTOR_ADD(&reading->heaps)->name = "malloc";
    VECTOR_EACH (process, &report->recording->processes)
        if (counter_snapshot_has_process(reading->counter_snapshot, process) &&
            (!add_heaps(reading, process, error) || !add_resident(reading, process, error)))
            return false;
    recording_disconnect(report->recording);
    name_resident(reading);
    drop_remark_on_writing(report);
    /* These fill caches that take long, which had better happen here than while a key waits. */
    analysis_python_frame(report->analysis, 0);
    analysis_is_interpreter(report->analysis, 0);
    return true;
}

struct reading *reading_create(struct options *options, const char *path, struct error *error)
{
    struct reading *reading = memory_allocate(1, sizeof *reading);
    int64_t start_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID);

    reading->report.options = options;
    reading->counter_snapshot = memory_allocate(1, sizeof *reading->counter_snapshot);
    if (!load(reading, path, error)) {
        reading_destroy(reading);
        return NULL;
    }
    reading->took_ms = clock_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms;
    return reading;
}

void reading_destroy(struct reading *reading)
{
    if (!reading)
        return;
    if (reading->counter_snapshot)
        counter_snapshot_deinit(reading->counter_snapshot);
    free(reading->counter_snapshot);
    VECTOR_FREE(&reading->heaps);
    report_deinit(&reading->report);
    free(reading);
}
