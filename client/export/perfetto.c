/* Counters over time in the Trace Event Format, which Perfetto and chrome://tracing open. Perfetto gives each of an
 * event's arguments a track of its own. */
#include <inttypes.h>

#include "analysis/reports/module_timeline.h"
#include "client/export/profile.h"
#include "store/inspections.h"

enum { MICROSECONDS_PER_MS = 1000, PAST_ALL_PIDS = 1 << 22 };

struct writer {
    struct export_job *job;
    FILE *out;
    const char *layered_heap;
    bool begun;
    const struct process *process; /* the rest is about this one */
    int64_t pid;
};

static bool is_in_window(const struct writer *writer, int64_t ms)
{
    return filter_overlaps(&writer->job->report.analysis->filter, ms, ms);
}

/* Leaves the event's arguments open. */
static void begin_event(struct writer *writer, const char *phase, const char *name, int64_t ms)
{
    fprintf(writer->out,
            "%s\n{%s,\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"ts\":%" PRIu64 ",\"name\":", writer->begun ? "," : "",
            phase, writer->pid, writer->pid, (uint64_t)ms * MICROSECONDS_PER_MS);
    export_put_json(writer->out, name);
    fputs(",\"cat\":\"memtrack\",\"args\":{", writer->out);
    writer->begun = true;
}

static void put_text_event(struct writer *writer, const char *phase, const char *name, int64_t ms, const char *key,
                           const char *text)
{
    begin_event(writer, phase, name, ms);
    fprintf(writer->out, "\"%s\":", key);
    export_put_json(writer->out, text);
    fputs("}}", writer->out);
}

static void put_counters(struct writer *writer, const char *name, int64_t ms, const char *const *keys,
                         const uint64_t *values, size_t count)
{
    if (!count || !is_in_window(writer, ms))
        return;
    begin_event(writer, "\"ph\":\"C\"", name, ms);
    for (size_t index = 0; index < count; index++) {
        export_put_json(writer->out, keys[index]);
        fprintf(writer->out, ":%" PRIu64 "%s", values[index], index + 1 < count ? "," : "}}");
    }
}

static void put_heap_counter(struct writer *writer, const struct timeline_row *point, const char *what,
                             const char *unit, uint64_t value)
{
    AUTO_FREE char *name = text_format("%s %s", point->heap, what);

    put_counters(writer, name, point->ms, &unit, &value, 1);
}

static bool put_heaps(struct writer *writer, struct error *error)
{
    const char *chosen = writer->job->report.analysis->filter.heap;
    CLEANUP(timeline_deinit) struct timeline timeline = {0};

    if (!timeline_load(&timeline, writer->job->report.recording, writer->process, error))
        return false;
    VECTOR_EACH (point, &timeline) {
        if (chosen && strcmp(chosen, point->heap) != 0)
            continue;
        put_heap_counter(writer, point, "live", "bytes", point->live_bytes);
        put_heap_counter(writer, point, "highest", "bytes", point->peak_bytes);
        put_heap_counter(writer, point, "count", "blocks", point->live_blocks);
        if (point->reserved_bytes != STORE_UNKNOWN)
            put_heap_counter(writer, point, "reserved", "bytes", (uint64_t)point->reserved_bytes);
    }
    return true;
}

static bool put_resident(struct writer *writer, struct error *error)
{
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    bool is_used[MEMORY_PARTS] = {0};

    if (!memory_history_load(&history, writer->job->report.recording, writer->process, error))
        return false;
    VECTOR_EACH (sample, &history.samples)
        for (enum memory_part part = 0; part < MEMORY_PARTS; part++)
            is_used[part] |= sample->parts[part] != 0;
    VECTOR_EACH (sample, &history.samples) {
        const char *keys[MEMORY_PARTS];
        uint64_t values[MEMORY_PARTS];
        size_t count = 0;

        for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
            keys[count] = memory_part_names[part];
            values[count] = sample->parts[part];
            count += is_used[part];
        }
        put_counters(writer, "RSS", sample->ms, (const char *[]){"bytes"}, &sample->rss, 1);
        put_counters(writer, "RSS in", sample->ms, keys, values, count);
    }
    return true;
}

/* Two binaries may have one name, and the keys of an object must differ. */
static char *name_layer(const struct module_timeline *timeline, size_t index)
{
    const char *module = timeline->items[index].module;

    for (size_t earlier = 0; module && earlier < index; earlier++)
        if (strcmp(timeline->items[earlier].module, module) == 0)
            return text_format("%s (%zu)", module, index + 1);
    return text_copy(module ? module : "[other modules]");
}

static bool put_layers(struct writer *writer, const struct heap_row *heap, struct error *error)
{
    AUTO_FREE struct module_timeline *timeline = memory_allocate(1, sizeof *timeline);
    AUTO_FREE char *name = text_format("%s of", heap->name);
    char *keys[ARRAY_LENGTH(timeline->items)];
    uint64_t values[ARRAY_LENGTH(timeline->items)];
    struct span span;

    if (!export_find_span_of_events(writer->job, writer->process, "modules' counters", &span, error) ||
        !module_timeline_load(timeline, writer->job->report.analysis, writer->process, heap->number, span, error))
        return false;
    size_t count = timeline->count;
    for (size_t index = 0; index < count; index++)
        keys[index] = name_layer(timeline, index);
    for (size_t point = 0; point < timeline->points; point++) {
        for (size_t index = 0; index < count; index++)
            values[index] = timeline->items[index].bytes[point];
        put_counters(writer, name, timeline->ms[point], (const char *const *)keys, values, count);
    }
    for (size_t index = 0; index < count; index++)
        free(keys[index]);
    return true;
}

static void put_loads(struct writer *writer)
{
    VECTOR_EACH (module, &writer->process->modules) {
        const struct binary_row *binary = &writer->job->report.recording->binaries.items[module->binary_id - 1];

        if (module->stack_id && is_in_window(writer, module->loaded_ms))
            put_text_event(writer, "\"ph\":\"i\",\"s\":\"p\"", binary->name, module->loaded_ms, "loaded", binary->path);
    }
}

/* Readers know a process by its pid alone, which an exec, or another host, uses again. The last image keeps it. */
static int64_t choose_pid(const struct recording *recording, const struct process *process)
{
    for (size_t later = process->row.id; later < recording->processes.count; later++)
        if (recording->processes.items[later].row.pid == process->row.pid)
            return PAST_ALL_PIDS + (int64_t)process->row.id;
    return process->row.pid;
}

static bool put_process(struct writer *writer, const struct process *process, struct error *error)
{
    AUTO_FREE char *description = export_describe_process(process);

    writer->process = process;
    writer->pid = choose_pid(writer->job->report.recording, process);
    put_text_event(writer, "\"ph\":\"M\"", "process_name", 0, "name", description);
    put_loads(writer);
    VECTOR_EACH (heap, &process->heaps)
        if (heap->allocs && strcmp(heap->name, writer->layered_heap) == 0 && !put_layers(writer, heap, error))
            return false;
    return put_heaps(writer, error) && put_resident(writer, error);
}

/* The interface does not show otherData, so the warnings are also moments of the trace. */
static void put_moments(struct writer *writer)
{
    static const char global[] = "\"ph\":\"i\",\"s\":\"g\"";
    const struct report *report = &writer->job->report;
    struct span span = export_find_span(writer->job, NULL);
    const char *caveat = export_caveat(writer->job);

    if (caveat)
        put_text_event(writer, global, caveat, span.start_ms, "kind", "warning");
    VECTOR_EACH (warning, &report->warnings)
        put_text_event(writer, global, *warning, span.start_ms, "kind", "warning");
    VECTOR_EACH (note, &writer->job->notes)
        put_text_event(writer, global, *note, span.start_ms, "kind", "note");
    VECTOR_EACH (mark, &report->recording->marks)
        if (mark->ms >= span.start_ms && mark->ms <= span.end_ms)
            put_text_event(writer, global, mark->name, mark->ms, "kind", "mark");
}

bool perfetto_write(struct export_job *job, FILE *out, struct error *error)
{
    const struct filter *filter = &job->report.analysis->filter;
    struct writer writer = {job, out, .layered_heap = filter->heap ? filter->heap : "malloc"};

    if (filter->module || filter->under)
        export_note(job, "--module and --under narrow only the counters named '%s of MODULE'", writer.layered_heap);
    export_note_estimates(job);
    fputs("{\"traceEvents\":[", out);
    VECTOR_EACH (process, &job->report.recording->processes)
        if (filter_has_process(filter, process) && !put_process(&writer, process, error))
            return false;
    put_moments(&writer);
    fputs("],\n\"displayTimeUnit\":\"ms\",\"otherData\":", out);
    export_put_json_remarks(job, out);
    fputs("}\n", out);
    return true;
}
