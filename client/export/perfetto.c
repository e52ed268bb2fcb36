/* Counters over time in the Trace Event Format, which Perfetto and chrome://tracing open. Perfetto gives each of an
 * event's arguments a track of its own. */
#include "analysis/reports/module_timeline.h"
#include "analysis/reports/selection.h"
#include "base/constants.h"
#include "client/export/profile.h"
#include "store/tables/memory_history.h"

enum { PAST_ALL_PIDS = 1 << 22 };

/* The members `ph` and `s` of an event. */
struct event_type {
    const char *phase;
    const char *scope; /* only for an instant */
};

static const struct event_type counter_event = {"C", NULL};
static const struct event_type metadata_event = {"M", NULL};
static const struct event_type process_instant = {"i", "p"};
static const struct event_type global_instant = {"i", "g"};

struct writer {
    struct export_job *job;
    struct json json;
    const char *layered_heap;      /* the heap that also gets a counter for each module */
    const struct process *process; /* the process that is being written */
    int64_t pid;
};

static bool is_in_window(const struct writer *writer, int64_t ms)
{
    return filter_overlaps(&writer->job->report->analysis->filter, ms, ms);
}

/* Leaves the event and its arguments open. */
static void begin_event(struct writer *writer, struct event_type type, const char *name, int64_t ms)
{
    struct json *json = &writer->json;

    json->needs_newline = true;
    json_open(json, NULL, '{');
    json_put_text(json, "ph", type.phase);
    if (type.scope)
        json_put_text(json, "s", type.scope);
    json_put_signed(json, "pid", writer->pid);
    json_put_signed(json, "tid", writer->pid);
    json_put_count(json, "ts", (uint64_t)ms * US_PER_MS);
    json_put_text(json, "name", name);
    json_put_text(json, "cat", "memtrack");
    json_open(json, "args", '{');
}

static void end_event(struct writer *writer)
{
    json_close(&writer->json, '}');
    json_close(&writer->json, '}');
}

static void put_text_event(struct writer *writer, struct event_type type, const char *name, int64_t ms, const char *key,
                           const char *text)
{
    begin_event(writer, type, name, ms);
    json_put_text(&writer->json, key, text);
    end_event(writer);
}

static void put_counters(struct writer *writer, const char *name, int64_t ms, const char *const *keys,
                         const uint64_t *values, size_t count)
{
    if (!count || !is_in_window(writer, ms))
        return;
    begin_event(writer, counter_event, name, ms);
    for (size_t index = 0; index < count; index++)
        json_put_count(&writer->json, keys[index], values[index]);
    end_event(writer);
}

static void put_heap_counter(struct writer *writer, const struct timeline_row *point, const char *what,
                             const char *unit, uint64_t value)
{
    AUTO_FREE char *name = text_format("%s %s", point->heap, what);

    put_counters(writer, name, point->ms, &unit, &value, 1);
}

static bool put_heaps(struct writer *writer, struct error *error)
{
    const char *chosen = writer->job->report->analysis->filter.heap;
    AUTO_FREE_VECTOR struct timeline timeline = {0};

    if (!timeline_load(&timeline, writer->job->report->recording, writer->process, error))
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

    if (!memory_history_load(&history, writer->job->report->recording, writer->process, error))
        return false;
    VECTOR_EACH (sample, &history.samples)
        for (enum memory_part part = 0; part < MEMORY_PARTS; part++)
            is_used[part] |= sample->parts[part] != 0;
    VECTOR_EACH (sample, &history.samples) {
        const char *keys[MEMORY_PARTS];
        uint64_t values[MEMORY_PARTS];
        size_t count = 0;

        for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
            if (!is_used[part])
                continue;
            keys[count] = memory_part_names[part];
            values[count++] = sample->parts[part];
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
        !module_timeline_load(timeline, writer->job->report->analysis, writer->process, heap->number, span, error))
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
        const struct binary_row *binary = &writer->job->report->recording->binaries.items[module->binary_id - 1];

        if (module->stack_id && is_in_window(writer, module->loaded_ms))
            put_text_event(writer, process_instant, binary->name, module->loaded_ms, "loaded", binary->path);
    }
}

/* Perfetto knows a process by its pid alone, but an exec or another host uses a pid again. The last process image with
 * a pid keeps it, and the earlier ones get numbers that no real pid has. */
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
    writer->pid = choose_pid(writer->job->report->recording, process);
    put_text_event(writer, metadata_event, "process_name", 0, "name", description);
    put_loads(writer);
    VECTOR_EACH (heap, &process->heaps)
        if (heap->allocs && strcmp(heap->name, writer->layered_heap) == 0 && !put_layers(writer, heap, error))
            return false;
    return put_heaps(writer, error) && put_resident(writer, error);
}

/* Writes the marks as instant events. The warnings are written so too, since Perfetto does not show `otherData`. */
static void put_moments(struct writer *writer)
{
    const struct report *report = writer->job->report;
    struct span span = export_find_span(writer->job, NULL);
    const char *caveat = export_caveat(writer->job);

    if (caveat)
        put_text_event(writer, global_instant, caveat, span.start_ms, "kind", "warning");
    VECTOR_EACH (warning, &report->warnings)
        put_text_event(writer, global_instant, *warning, span.start_ms, "kind", "warning");
    VECTOR_EACH (note, &writer->job->notes)
        put_text_event(writer, global_instant, *note, span.start_ms, "kind", "note");
    VECTOR_EACH (mark, &report->recording->marks)
        if (mark->ms >= span.start_ms && mark->ms <= span.end_ms)
            put_text_event(writer, global_instant, mark->name, mark->ms, "kind", "mark");
}

bool perfetto_write(struct export_job *job, FILE *out, struct error *error)
{
    const struct filter *filter = &job->report->analysis->filter;
    struct writer writer = {job, .json = {out, JSON_COMPACT}, .layered_heap = selection_heap_name(filter)};

    if (filter->module || filter->under)
        export_note(job, "--module and --under narrow only the counters named '%s of MODULE'", writer.layered_heap);
    export_note_estimates(job);
    json_open(&writer.json, NULL, '{');
    json_open(&writer.json, "traceEvents", '[');
    VECTOR_EACH (process, &job->report->recording->processes)
        if (filter_has_process(filter, process) && !put_process(&writer, process, error))
            return false;
    put_moments(&writer);
    json_close(&writer.json, ']');
    writer.json.needs_newline = true;
    json_put_text(&writer.json, "displayTimeUnit", "ms");
    export_write_remarks(job, &writer.json, "otherData");
    json_close(&writer.json, '}');
    putc('\n', out);
    return true;
}
