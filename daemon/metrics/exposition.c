#include "daemon/metrics/exposition.h"

#include <inttypes.h>

#include "analysis/groups.h"
#include "base/sort.h"
#include "base/terminal.h"
#include "base/text.h"
#include "store/tables/memory_history.h"

enum { MAX_PROCESSES = 64, MAX_HEAPS = 8, MAX_MODULES = 10, MAX_LABEL_WIDTH = 64 };

enum family {
    RECORDING_COMPLETE,
    RECORDING_WARNINGS,
    IMAGES,
    RUNNING,
    OMITTED,
    SAMPLE_BYTES,
    RESIDENT_BYTES,
    HEAP_LIVE_BYTES,
    HEAP_LIVE_BLOCKS,
    HEAP_PEAK_BYTES,
    HEAP_ALLOCATIONS,
    HEAP_ALLOCATED_BYTES,
    MODULE_LIVE_BYTES,
    MODULE_LIVE_BLOCKS,
    MODULE_ALLOCATIONS,
    MODULE_ALLOCATED_BYTES,
    FAMILIES
};

/* Those that end in _total are counters. */
static const struct {
    const char *name;
    const char *help;
} families[FAMILIES] = {
    [RECORDING_COMPLETE] = {"recording_complete", "1 unless records were lost."},
    [RECORDING_WARNINGS] = {"recording_warnings", "How many warnings 'memtrack summary' would show."},
    [IMAGES] = {"process_images_total", "Process images recorded, running or not."},
    [RUNNING] = {"processes", "Processes that are being recorded."},
    [OMITTED] = {"processes_omitted", "The smallest of those, which have no series."},
    [SAMPLE_BYTES] = {"process_sample_bytes", "0 if its figures are exact; under --sample they are estimates."},
    [RESIDENT_BYTES] = {"process_resident_bytes", "Resident memory at the latest sample; the parts add up to RSS."},
    [HEAP_LIVE_BYTES] = {"heap_live_bytes", "Bytes allocated and not freed. Never add heaps together."},
    [HEAP_LIVE_BLOCKS] = {"heap_live_blocks", "Blocks allocated and not freed."},
    [HEAP_PEAK_BYTES] = {"heap_peak_bytes", "The most bytes that were ever live."},
    [HEAP_ALLOCATIONS] = {"heap_allocations_total", "Blocks allocated."},
    [HEAP_ALLOCATED_BYTES] = {"heap_allocated_bytes_total", "Bytes allocated."},
    [MODULE_LIVE_BYTES] = {"module_live_bytes", "Live bytes that a module owns; the smaller modules are [other]."},
    [MODULE_LIVE_BLOCKS] = {"module_live_blocks", "Live blocks that a module owns."},
    [MODULE_ALLOCATIONS] = {"module_allocations_total", "Blocks that a module has allocated."},
    [MODULE_ALLOCATED_BYTES] = {"module_allocated_bytes_total", "Bytes that a module has allocated."},
};

struct exposition {
    struct recording *recording;
    struct wrappers wrappers;
    struct analysis *analysis;
    VECTOR(const struct process *) running;
    struct buffer lines[FAMILIES]; /* the format needs the lines of one family to be together */
};

static void exposition_deinit(struct exposition *exposition)
{
    analysis_destroy(exposition->analysis);
    wrappers_deinit(&exposition->wrappers);
    recording_close(exposition->recording);
    VECTOR_FREE(&exposition->running);
    for (size_t family = 0; family < FAMILIES; family++)
        buffer_deinit(&exposition->lines[family]);
}

/* What goes between a label's quotes. The traced program chose `text`. */
static char *make_label(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    AUTO_FREE char *short_enough = text_elide(printable, MAX_LABEL_WIDTH);
    char *label = memory_allocate(2 * strlen(short_enough) + 1, 1);

    for (char *from = short_enough, *to = label; *from; *to++ = *from++)
        if (*from == '"' || *from == '\\')
            *to++ = '\\';
    return label;
}

static void put_sample(struct exposition *exposition, enum family family, const char *labels, uint64_t value)
{
    AUTO_FREE char *line = text_format("memtrack_%s%s%s%s %" PRIu64 "\n", families[family].name, *labels ? "{" : "",
                                       labels, *labels ? "}" : "", value);

    buffer_put(&exposition->lines[family], line, strlen(line));
}

struct module_use {
    const char *label;
    uint64_t figures[FIGURE_COUNT];
};

static void add_figures(struct module_use *use, const uint64_t *figures)
{
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        use->figures[figure] += figures[figure];
}

static int compare_uses(const void *left_pointer, const void *right_pointer)
{
    const struct module_use *left = left_pointer;
    const struct module_use *right = right_pointer;

    return DESCENDING(left->figures[FIGURE_LIVE_BYTES], right->figures[FIGURE_LIVE_BYTES])
               ?: strcmp(left->label, right->label);
}

static void put_module(struct exposition *exposition, const char *heap_labels, const struct module_use *use,
                       bool with_counters)
{
    AUTO_FREE char *labels = text_format("%s,module=\"%s\"", heap_labels, use->label);

    put_sample(exposition, MODULE_LIVE_BYTES, labels, use->figures[FIGURE_LIVE_BYTES]);
    put_sample(exposition, MODULE_LIVE_BLOCKS, labels, use->figures[FIGURE_LIVE_BLOCKS]);
    if (!with_counters)
        return;
    put_sample(exposition, MODULE_ALLOCATIONS, labels, use->figures[FIGURE_ALLOCS]);
    put_sample(exposition, MODULE_ALLOCATED_BYTES, labels, use->figures[FIGURE_BYTES]);
}

/* Modules with one label are added together, since no series may appear twice. */
static void put_modules(struct exposition *exposition, const struct groups *groups, const struct heap_row *heap,
                        const char *heap_labels)
{
    CLEANUP(interner_deinit) struct interner labels = {0};
    AUTO_FREE struct module_use *uses = memory_allocate(groups->rows.count, sizeof *uses);
    struct module_use others = {.label = "[other]"};

    VECTOR_EACH (row, &groups->rows) {
        if (groups->totals.items[row->total].heap != heap->name)
            continue;
        const char *module = analysis_owner_frame(groups->analysis, row->stack_id).module;
        AUTO_FREE char *label = make_label(module ? module : "[no module]");
        uint32_t number = interner_add_text(&labels, label);

        uses[number - 1].label = interner_text(&labels, number);
        add_figures(&uses[number - 1], row->figures);
    }
    qsort(uses, labels.strings.count, sizeof *uses, compare_uses);
    for (size_t index = 0; index < labels.strings.count; index++) {
        if (index < MAX_MODULES && strcmp(uses[index].label, others.label) != 0)
            put_module(exposition, heap_labels, &uses[index], true);
        else
            add_figures(&others, uses[index].figures);
    }
    /* The sum of the other modules gets no counters. Modules enter and leave it, so those could fall. */
    if (others.figures[FIGURE_ALLOCS])
        put_module(exposition, heap_labels, &others, false);
}

static void put_heaps(struct exposition *exposition, const struct groups *groups, const struct process *process,
                      const char *process_labels)
{
    CLEANUP(interner_deinit) struct interner shown = {0};

    VECTOR_EACH (heap, &process->heaps) {
        AUTO_FREE char *name = make_label(heap->name);
        AUTO_FREE char *labels = text_format("%s,heap=\"%s\"", process_labels, name);
        size_t count = shown.strings.count;

        if (count == MAX_HEAPS || (!heap->traits.is_program_malloc && !heap->allocs) ||
            interner_add_text(&shown, name) <= count)
            continue;
        put_sample(exposition, HEAP_LIVE_BYTES, labels, heap->live_bytes);
        put_sample(exposition, HEAP_LIVE_BLOCKS, labels, heap->live_blocks);
        put_sample(exposition, HEAP_PEAK_BYTES, labels, heap->peak_bytes);
        put_sample(exposition, HEAP_ALLOCATIONS, labels, heap->allocs);
        put_sample(exposition, HEAP_ALLOCATED_BYTES, labels, heap->bytes);
        put_modules(exposition, groups, heap, labels);
    }
}

/* The label leaves out the process's arguments, which may hold secrets and have no limit on their length. */
static char *label_process(const struct process_row *process)
{
    AUTO_FREE char *path = text_format("%.*s", (int)strcspn(process->command, " "), process->command);
    AUTO_FREE char *program = make_label(basename(path));
    char *labels = text_format("pid=\"%d\",program=\"%s\"", process->pid, program);

    if (process->rank != STORE_UNKNOWN)
        text_append(&labels, ",", "rank=\"%d\"", process->rank);
    return labels;
}

static bool put_process(struct exposition *exposition, const struct process *process, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = exposition->analysis, .query = {.by = BY_MODULE, .processes_apart = true}};
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    AUTO_FREE char *labels = label_process(&process->row);

    if (!groups_add_process(&groups, process, error) ||
        !memory_history_load(&history, exposition->recording, process, error))
        return false;
    put_sample(exposition, SAMPLE_BYTES, labels, process->row.sample_bytes);
    for (size_t part = 0; history.samples.count && part < MEMORY_PARTS; part++) {
        AUTO_FREE char *part_labels = text_format("%s,part=\"%s\"", labels, memory_part_names[part]);

        put_sample(exposition, RESIDENT_BYTES, part_labels,
                   history.samples.items[history.samples.count - 1].parts[part]);
    }
    put_heaps(exposition, &groups, process, labels);
    return true;
}

static uint64_t largest_heap(const struct process *process)
{
    uint64_t bytes = 0;

    VECTOR_EACH (heap, &process->heaps)
        bytes = MAX(bytes, heap->kind == HEAP_KIND_MAPPINGS ? 0 : heap->live_bytes);
    return bytes;
}

static int compare_processes(const void *left_pointer, const void *right_pointer)
{
    const struct process *left = *(const struct process *const *)left_pointer;
    const struct process *right = *(const struct process *const *)right_pointer;

    return DESCENDING(largest_heap(left), largest_heap(right)) ?: ASCENDING(left, right);
}

/* After an exec, the new image may reach the file before the end of the old one does. */
static void list_running(struct exposition *exposition)
{
    CLEANUP(map_deinit) struct map latest = {0};

    VECTOR_EACH (process, &exposition->recording->processes)
        map_put(&latest, (uint32_t)process->row.pid, process->row.id);
    VECTOR_EACH (process, &exposition->recording->processes)
        if (!process->row.ending && map_get(&latest, (uint32_t)process->row.pid) == process->row.id)
            *VECTOR_ADD(&exposition->running) = process;
    VECTOR_SORT(&exposition->running, compare_processes);
}

static char *join_families(const struct exposition *exposition)
{
    struct buffer page = {0};

    for (size_t family = 0; family < FAMILIES; family++) {
        const char *name = families[family].name;
        AUTO_FREE char *heading =
            text_format("# HELP memtrack_%s %s\n# TYPE memtrack_%s %s\n", name, families[family].help, name,
                        strstr(name, "_total") ? "counter" : "gauge");

        buffer_put(&page, heading, strlen(heading));
        buffer_put(&page, exposition->lines[family].items, exposition->lines[family].count);
    }
    buffer_put(&page, "", 1);
    return (char *)page.items;
}

char *exposition_make(const char *path, struct error *error)
{
    CLEANUP(exposition_deinit) struct exposition exposition = {.recording = recording_open_own(path, error)};
    struct recording *recording = exposition.recording;

    if (!recording)
        return NULL;
    list_running(&exposition);
    size_t shown = MIN(exposition.running.count, MAX_PROCESSES);
    put_sample(&exposition, RECORDING_COMPLETE, "", recording->complete);
    /* The warning that the recording is still being written is always true here, so it is not counted. */
    put_sample(&exposition, RECORDING_WARNINGS, "", recording->warnings.count - (recording->being_written ? 1 : 0));
    put_sample(&exposition, IMAGES, "", recording->processes.count);
    put_sample(&exposition, RUNNING, "", exposition.running.count);
    put_sample(&exposition, OMITTED, "", exposition.running.count - shown);
    wrappers_add_built_in(&exposition.wrappers);
    exposition.analysis = shown ? analysis_create(recording, &exposition.wrappers, &(struct filter){0}, error) : NULL;
    if (shown && !exposition.analysis)
        return NULL;
    for (size_t index = 0; index < shown; index++)
        if (!put_process(&exposition, exposition.running.items[index], error))
            return NULL;
    return join_families(&exposition);
}
