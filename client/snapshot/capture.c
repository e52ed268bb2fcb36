#include "client/snapshot/capture.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"
#include "client/snapshot/memory_guard.h"
#include "client/snapshot/tracer_ranges.h"
#include "config.h"
#include "process/memory_budget.h"
#include "process/proc.h"
#include "snapshot/snapshot.h"
#include "store/tables/memory_history.h"

enum { LONGEST_COMMAND = 4096, ANNOUNCED_BYTES = 512 << 20 };

void capture_init(struct capture *capture)
{
    *capture = (struct capture){.started_ms = clock_ms(CLOCK_MONOTONIC), .started_unix_ms = clock_ms(CLOCK_REALTIME)};
}

void capture_deinit(struct capture *capture)
{
    batch_deinit(&capture->rows);
}

static int64_t capture_now_ms(const struct capture *capture)
{
    return clock_ms(CLOCK_MONOTONIC) - capture->started_ms;
}

/* Each of the arguments ends with a NUL. Secrets are hidden before a long line is cut, since a cut could hide what
 * marks one. */
static char *describe_command(const char *arguments, size_t size)
{
    while (size && !arguments[size - 1])
        size--;
    AUTO_FREE char *line = secrets_hide(arguments, size);

    return text_format("%.*s%s", LONGEST_COMMAND, line, strlen(line) > LONGEST_COMMAND ? "..." : "");
}

/* Returns the bytes of a field such as "\nRss:" in a file of /proc, or 0 if the file or the field is missing. */
static uint64_t parse_size(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, DECIMAL) * KIB : 0;
}

/* Fills in the parts that the source leaves out. */
static struct memory_row read_totals(const struct memory_source *source, bool has_tracer)
{
    AUTO_FREE char *status = proc_read(source->pid, "status", NULL);
    AUTO_FREE char *rollup = proc_read(source->pid, "smaps_rollup", NULL);
    struct memory_row sample = {.pss = parse_size(rollup, "\nPss:")};
    uint64_t anonymous = parse_size(status, "\nRssAnon:");

    sample.parts[PART_FILE] = parse_size(status, "\nRssFile:");
    sample.parts[PART_SHARED] = parse_size(status, "\nRssShmem:");
    if (has_tracer)
        sample.parts[PART_MEMTRACK] = anonymous - MIN(source->anonymous_bytes, anonymous);
    return sample;
}

static void add_part(struct memory_row *sample, enum memory_part part, uint64_t bytes, uint64_t *left)
{
    bytes = MIN(bytes, *left);
    sample->parts[part] += bytes;
    *left -= bytes;
}

/* All of the memory is from before the recording, so `earlier` is only what the snapshot could not split. */
static void split_anonymous(struct memory_row *sample, const struct memory_source *source,
                            const struct snapshot_row *row)
{
    uint64_t left = MIN(row->understood_bytes, row->anonymous_bytes);

    sample->parts[PART_EARLIER] = row->anonymous_bytes - left;
    add_part(sample, PART_ALLOCATOR_FREE, row->free_bytes, &left);
    VECTOR_EACH (region, &source->regions)
        if (region->kind == REGION_STACK || region->kind == REGION_MODULE)
            add_part(sample, region->kind == REGION_STACK ? PART_STACKS : PART_DATA,
                     memory_source_resident(source, region->start, region->end), &left);
    sample->parts[PART_HEAP_LIVE] = left;
    for (size_t part = 0; part < MEMORY_PARTS; part++)
        sample->rss += sample->parts[part];
    sample->pss = sample->pss ? MIN(sample->pss, sample->rss) : sample->rss;
}

/* Every process of a recording has these two heaps, even with nothing in them. */
static void put_empty_heaps(struct batch *rows, uint32_t process_id)
{
    struct heap_row heap = {
        .process_id = process_id, .reserved_bytes = STORE_UNKNOWN, .peak_reserved_bytes = STORE_UNKNOWN};

    for (heap.number = 0; heap.number < HEAP_COUNT; heap.number++) {
        heap.name = heap.number == HEAP_MMAP ? HEAP_NAME_MMAP : HEAP_NAME_MALLOC;
        heap.kind = heap.number == HEAP_MMAP ? HEAP_KIND_MAPPINGS : HEAP_KIND_ALLOCATOR;
        batch_put_heap(rows, &heap);
    }
}

/* One process that is being read. The caller fills in what only it knows of `process` and `sample`. */
struct reading {
    struct capture *capture;
    struct memory_source *source;
    struct process_row process;
    struct memory_row sample;
    struct snapshot snapshot;
    bool is_taken;
    struct error *error;
};

static void reading_deinit(struct reading *reading)
{
    snapshot_deinit(&reading->snapshot);
}

/* Says what is going on if somebody is watching and the read will take a while. */
static void announce(const struct memory_source *source)
{
    if (source->anonymous_bytes >= ANNOUNCED_BYTES && isatty(STDERR_FILENO))
        terminal_print_line(stderr, "memtrack: reading the %s of pid %d", size_format(source->anonymous_bytes).text,
                            source->pid);
}

static void take(void *context, int64_t deadline_ns UNUSED)
{
    struct reading *reading = context;

    reading->is_taken = snapshot_take(&reading->snapshot, reading->source, memory_budget_find(), reading->error);
}

static void put_rows(struct reading *reading)
{
    struct capture *capture = reading->capture;
    struct process_row *process = &reading->process;
    struct snapshot_row *row = &reading->snapshot.result.row;

    capture->processes++;
    process->id = capture->processes;
    process->origin = STARTED_BY_SNAPSHOT;
    process->ended_ms = capture_now_ms(capture);
    process->ending = ENDED_BY_DETACH;
    process->exit_code = STORE_UNKNOWN;
    process->signal = STORE_UNKNOWN;
    batch_put_process(&capture->rows, process);
    put_empty_heaps(&capture->rows, process->id);

    row->process_id = process->id;
    row->number = 1;
    row->ms = process->started_ms;
    row->reason = SNAPSHOT_REQUESTED;
    row->held_ms = reading->source->held_ms;
    batch_put_snapshot(&capture->rows, &reading->snapshot.result, NULL);

    reading->sample.process_id = process->id;
    reading->sample.ms = process->started_ms;
    split_anonymous(&reading->sample, reading->source, row);
    batch_put_memory(&capture->rows, &reading->sample);
}

bool capture_process(struct capture *capture, int32_t pid, bool stops, struct error *error)
{
    size_t size = 0;
    AUTO_FREE char *arguments = proc_read(pid, "cmdline", &size);
    AUTO_FREE char *command = describe_command(arguments ?: "", arguments ? size : 0);
    int32_t rank = proc_rank(pid);
    struct scan_target target = {.pid = pid, .tracer_ranges = tracer_ranges_find(pid)};
    CLEANUP(memory_guard_stop) struct memory_guard guard = {0};
    CLEANUP(memory_source_deinit) struct memory_source source = {0};
    CLEANUP(reading_deinit)
    struct reading reading = {.capture = capture, .source = &source, .error = error};

    reading.process = (struct process_row){
        .pid = pid,
        .parent_pid = (int32_t)proc_status_number(pid, "PPid"),
        .command = command,
        .started_ms = capture_now_ms(capture),
        .host = proc_host(),
        .rank = rank < 0 ? STORE_UNKNOWN : rank,
    };
    if (!memory_guard_start(&guard, pid, error) || !memory_source_open_process(&source, &target, error))
        return false;
    capture->host = proc_host();
    reading.sample = read_totals(&source, target.tracer_ranges != 0);
    announce(&source);
    if (!stops)
        take(&reading, INT64_MAX);
    else if (!memory_source_hold_throughout(&source, take, &reading, error))
        return false;
    if (reading.is_taken)
        put_rows(&reading);
    return reading.is_taken;
}

bool capture_core(struct capture *capture, struct memory_source *core, struct error *error)
{
    const char *line = core->core.command;
    AUTO_FREE char *command = describe_command(line, strlen(line));
    CLEANUP(memory_guard_stop) struct memory_guard guard = {0};
    CLEANUP(reading_deinit) struct reading reading = {.capture = capture, .source = core, .error = error};

    if (!memory_guard_start(&guard, core->pid, error))
        return false;
    reading.process = (struct process_row){.pid = core->pid, .command = command, .rank = STORE_UNKNOWN};
    capture->started_unix_ms = core->core.written_ms;
    announce(core);
    take(&reading, INT64_MAX);
    if (reading.is_taken)
        put_rows(&reading);
    return reading.is_taken;
}

void capture_finish(struct capture *capture)
{
    batch_put_text_fact(&capture->rows, "version", PACKAGE_VERSION);
    if (capture->host)
        batch_put_text_fact(&capture->rows, "host", capture->host);
    batch_put_number_fact(&capture->rows, "started_unix_ms", capture->started_unix_ms);
    batch_put_number_fact(&capture->rows, "duration_ms", capture_now_ms(capture));
    batch_put_number_fact(&capture->rows, "finished", 1);
}
