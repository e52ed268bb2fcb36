/* Massif's format: one heap of one process over time. Some snapshots have a tree, whose roots are the owners and whose
 * branches are their callers. A '#' starts a comment anywhere. */
#include <inttypes.h>

#include "analysis/reports/heap_snapshots.h"
#include "base/sort.h"
#include "base/text.h"
#include "client/export/profile.h"

/* These are Massif's defaults, apart from MAX_DEPTH, which is the most that Massif allows. */
enum { SNAPSHOTS = 100, DETAILED_EVERY = 10, THRESHOLD_PARTS = 100, MAX_DEPTH = 200 };

struct writer {
    FILE *out;
    const struct process *process;
    const struct heap_row *heap;
    struct call_tree tree;
    VECTOR(struct heap_snapshot) snapshots;
    struct heap_snapshot peak;
    size_t written;
    uint64_t threshold; /* of the snapshot that is being written */
};

/* The outer part of one stack, which has not been written yet, and the bytes that the stack holds. */
struct tail {
    uint32_t call;
    uint64_t bytes;
};

/* The tails whose next frame is the same. The location is 0 for the tails that have no frame left. */
struct branch {
    uint32_t location;
    uint64_t bytes;
    struct tail *tails;
    size_t count;
};

typedef VECTOR(struct branch) branch_vector;

static void writer_deinit(struct writer *writer)
{
    VECTOR_EACH (snapshot, &writer->snapshots)
        VECTOR_FREE(&snapshot->stacks);
    VECTOR_FREE(&writer->snapshots);
    VECTOR_FREE(&writer->peak.stacks);
    call_tree_deinit(&writer->tree);
}

static int compare_tails(const void *left, const void *right, void *context)
{
    const struct call *calls = context;

    return ASCENDING(calls[((const struct tail *)left)->call].location,
                     calls[((const struct tail *)right)->call].location);
}

static int compare_branches(const void *left_pointer, const void *right_pointer)
{
    const struct branch *left = left_pointer;
    const struct branch *right = right_pointer;

    return DESCENDING(left->bytes, right->bytes) ?: ASCENDING(left->location, right->location);
}

/* Groups the tails by their next frame, and moves each one frame outwards. The heaviest branch comes first. */
static branch_vector split(const struct call_tree *tree, const struct branch *trunk)
{
    branch_vector branches = {0};

    if (!trunk->count)
        return branches;
    qsort_r(trunk->tails, trunk->count, sizeof *trunk->tails, compare_tails, tree->calls.items);
    for (struct tail *tail = trunk->tails; tail < trunk->tails + trunk->count; tail++) {
        struct call call = tree->calls.items[tail->call];

        if (!branches.count || branches.items[branches.count - 1].location != call.location)
            *VECTOR_ADD(&branches) = (struct branch){.location = call.location, .tails = tail};
        branches.items[branches.count - 1].bytes += tail->bytes;
        branches.items[branches.count - 1].count++;
        tail->call = call.parent;
    }
    VECTOR_SORT(&branches, compare_branches);
    return branches;
}

static char *describe_location(const struct call_tree *tree, uint32_t location)
{
    struct frame frame = location ? call_tree_frame(tree, location) : (struct frame){.function = "[no caller]"};
    AUTO_FREE char *name = label_function(&frame);
    AUTO_FREE char *text = text_format("0x%" PRIX64 ": %s", frame.python ? 0 : frame.offset, name);

    if (frame.file)
        text_append(&text, " ", "(%s:%" PRIu32 ")", basename(frame.file), frame.line);
    else if (frame.module_path)
        text_append(&text, " ", "(in %s)", frame.module_path);
    return text_escape(text, "#");
}

/* Writes a node and its callers. Massif requires that a node's children add up to it, unless it has none. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void put_node(struct writer *writer, const struct branch *node, const char *label, int depth)
{
    AUTO_FREE_VECTOR branch_vector branches = depth < MAX_DEPTH ? split(&writer->tree, node) : (branch_vector){0};
    uint64_t rest = node->bytes;
    size_t shown = 0;

    if (branches.count == 1 && !branches.items[0].location)
        branches.count = 0;
    for (; shown < branches.count && branches.items[shown].bytes >= writer->threshold; shown++)
        rest -= branches.items[shown].bytes;
    size_t hidden = branches.count - shown;
    fprintf(writer->out, "%*sn%zu: %" PRIu64 " %s\n", depth, "", hidden ? shown + 1 : shown, node->bytes, label);
    for (size_t index = 0; index < shown; index++) {
        AUTO_FREE char *description = describe_location(&writer->tree, branches.items[index].location);

        put_node(writer, &branches.items[index], description, depth + 1);
    }
    if (hidden)
        fprintf(writer->out, "%*sn0: %" PRIu64 " in %zu place%s below massif's threshold (1.00%%)\n", depth + 1, "",
                rest, hidden, hidden == 1 ? "," : "s, all");
}

static void put_snapshot(struct writer *writer, const struct heap_snapshot *snapshot)
{
    const char *kind = snapshot->is_detailed ? "detailed" : "empty";

    fprintf(writer->out,
            "#-----------\nsnapshot=%zu\n#-----------\ntime=%" PRId64 "\nmem_heap_B=%" PRIu64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            writer->written++, snapshot->ms, snapshot->bytes, snapshot == &writer->peak ? "peak" : kind);
    if (!snapshot->is_detailed)
        return;
    AUTO_FREE struct tail *tails = memory_allocate(snapshot->stacks.count, sizeof *tails);
    struct branch root = {.bytes = snapshot->bytes, .tails = tails};
    VECTOR_EACH (stack, &snapshot->stacks)
        tails[root.count++] = (struct tail){call_tree_add_stack(&writer->tree, stack->stack_id), stack->bytes};
    writer->threshold = (snapshot->bytes + THRESHOLD_PARTS - 1) / THRESHOLD_PARTS;
    put_node(writer, &root, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.", 0);
}

/* Some readers take only one line of description. */
static void put_heading(const struct writer *writer, const struct export_job *job)
{
    AUTO_FREE char *process = export_describe_process(writer->process);
    AUTO_FREE char *subject = text_format("the heap %s of %s", writer->heap->name, process);
    AUTO_FREE char *escaped = text_escape(subject, "#");
    AUTO_FREE char *command = text_escape(writer->process->row.command, "#");
    AUTO_FREE char *remarks = export_list_remarks(job);

    fputs("desc:", writer->out);
    for (char *rest = remarks; rest;) {
        AUTO_FREE char *remark = text_escape(strsep(&rest, "\n"), "#");

        fprintf(writer->out, " %s;", remark);
    }
    fprintf(writer->out, " %s\ncmd: %s\ntime_unit: ms\n", escaped, command);
}

static bool choose_process(struct writer *writer, struct export_job *job, struct error *error)
{
    const char *name = profile_choose_heap(job);

    VECTOR_EACH (process, &job->report->recording->processes) {
        VECTOR_EACH (heap, &process->heaps) {
            if (filter_has_process(&job->report->analysis->filter, process) && strcmp(heap->name, name) == 0 &&
                (!writer->heap || heap->peak_bytes > writer->heap->peak_bytes)) {
                writer->process = process;
                writer->heap = heap;
            }
        }
    }
    if (!writer->heap) {
        error_set(error, "no process that passes the filters has the heap %s; 'memtrack summary' lists them", name);
        return false;
    }
    if (report_has_several_processes(job->report))
        export_note(job, "this is pid %d alone, the process image with the highest peak; --pid chooses another",
                    writer->process->row.pid);
    return true;
}

static bool take_peak(struct writer *writer, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = writer->tree.analysis,
                            .query = {.by = BY_STACK, .about = PEAK_BLOCKS, .processes_apart = true}};

    if (!groups_add_process(&groups, writer->process, error))
        return false;
    writer->peak.is_detailed = true;
    VECTOR_EACH (total, &groups.totals) {
        if (total->heap == writer->heap->name) {
            writer->peak.ms = total->peak_ms;
            writer->peak.bytes = total->figures[FIGURE_PEAK_BYTES];
        }
    }
    VECTOR_EACH (row, &groups.rows)
        if (groups.totals.items[row->total].heap == writer->heap->name)
            *VECTOR_ADD(&writer->peak.stacks) = (struct stack_bytes){row->stack_id, row->figures[FIGURE_PEAK_BYTES]};
    return true;
}

/* Spreads the snapshots evenly over the span, with the last one at its last millisecond. */
static bool take_snapshots(struct writer *writer, struct span span, struct error *error)
{
    int64_t length = MAX(span.end_ms - span.start_ms, 1);
    int64_t count = MIN(length, SNAPSHOTS);

    for (int64_t left = count - 1; left >= 0; left--)
        *VECTOR_ADD(&writer->snapshots) = (struct heap_snapshot){
            .ms = span.start_ms + length - 1 - (int64_t)((double)length * (double)left / (double)count),
            .is_detailed = left % DETAILED_EVERY == 0,
        };
    return heap_snapshots_take(writer->snapshots.items, writer->snapshots.count, writer->tree.analysis, writer->process,
                               writer->heap->number, error);
}

bool massif_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(writer_deinit) struct writer writer = {.out = out, .tree.analysis = job->report->analysis};
    struct span span;
    size_t next = 0;

    if (!choose_process(&writer, job, error) || !take_peak(&writer, error) ||
        !export_find_span_of_events(job, writer.process, "snapshots", &span, error) ||
        !take_snapshots(&writer, span, error))
        return false;
    recording_disconnect(job->report->recording);
    put_heading(&writer, job);
    while (next < writer.snapshots.count && writer.snapshots.items[next].ms < writer.peak.ms)
        put_snapshot(&writer, &writer.snapshots.items[next++]);
    put_snapshot(&writer, &writer.peak);
    while (next < writer.snapshots.count)
        put_snapshot(&writer, &writer.snapshots.items[next++]);
    return true;
}
