/* Massif's format: one heap of one process over time. Some snapshots have a tree, whose roots are the owners and whose
 * branches are their callers. A '#' starts a comment anywhere. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/reports/heap_snapshots.h"
#include "base/text.h"
#include "client/export/profile.h"
#include "client/output/places.h"

/* Massif's defaults, apart from the depth, which is its greatest. */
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

/* What is left of a stack, going outwards. */
struct strand {
    uint32_t call;
    uint64_t bytes;
};

/* The strands whose next frame is the same. The place is 0 for those that have ended. */
struct branch {
    uint32_t place;
    uint64_t bytes;
    struct strand *strands;
    size_t count;
};

struct branches {
    struct branch *items;
    size_t count;
    size_t capacity;
};

static void writer_deinit(struct writer *writer)
{
    VECTOR_EACH (snapshot, &writer->snapshots)
        VECTOR_FREE(&snapshot->stacks);
    VECTOR_FREE(&writer->snapshots);
    VECTOR_FREE(&writer->peak.stacks);
    call_tree_deinit(&writer->tree);
}

static int compare_strands(const void *left, const void *right, void *context)
{
    const struct call *calls = context;
    uint32_t left_place = calls[((const struct strand *)left)->call].place;
    uint32_t right_place = calls[((const struct strand *)right)->call].place;

    return (left_place > right_place) - (left_place < right_place);
}

static int compare_branches(const void *left_pointer, const void *right_pointer)
{
    const struct branch *left = left_pointer;
    const struct branch *right = right_pointer;

    if (left->bytes != right->bytes)
        return left->bytes > right->bytes ? -1 : 1;
    return (left->place > right->place) - (left->place < right->place);
}

/* Moves each strand one frame outwards. The heaviest branch comes first. */
static struct branches split(const struct call_tree *tree, const struct branch *trunk)
{
    struct branches branches = {0};

    if (!trunk->count)
        return branches;
    qsort_r(trunk->strands, trunk->count, sizeof *trunk->strands, compare_strands, tree->calls.items);
    for (struct strand *strand = trunk->strands; strand < trunk->strands + trunk->count; strand++) {
        struct call call = tree->calls.items[strand->call];

        if (!branches.count || branches.items[branches.count - 1].place != call.place)
            *VECTOR_ADD(&branches) = (struct branch){.place = call.place, .strands = strand};
        branches.items[branches.count - 1].bytes += strand->bytes;
        branches.items[branches.count - 1].count++;
        strand->call = call.parent;
    }
    if (branches.count > 1)
        qsort(branches.items, branches.count, sizeof *branches.items, compare_branches);
    return branches;
}

static char *describe_place(const struct call_tree *tree, uint32_t place)
{
    struct frame frame = place ? call_tree_frame(tree, place) : (struct frame){.function = "[no caller]"};
    AUTO_FREE char *name = place_name(&frame);
    AUTO_FREE char *text = text_format("0x%" PRIX64 ": %s", frame.python ? 0 : frame.offset, name);

    if (frame.file)
        text_append(&text, " ", "(%s:%" PRIu32 ")", basename(frame.file), frame.line);
    else if (frame.module_path)
        text_append(&text, " ", "(in %s)", frame.module_path);
    return export_escape(text, "#");
}

/* A node's children add up to it, or it has none. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void put_node(struct writer *writer, const struct branch *node, const char *label, int depth)
{
    struct branches branches = depth < MAX_DEPTH ? split(&writer->tree, node) : (struct branches){0};
    uint64_t rest = node->bytes;
    size_t shown = 0;

    if (branches.count == 1 && !branches.items[0].place)
        branches.count = 0;
    while (shown < branches.count && branches.items[shown].bytes >= writer->threshold)
        rest -= branches.items[shown++].bytes;
    size_t hidden = branches.count - shown;
    fprintf(writer->out, "%*sn%zu: %" PRIu64 " %s\n", depth, "", shown + (hidden > 0), node->bytes, label);
    for (size_t index = 0; index < shown; index++) {
        AUTO_FREE char *description = describe_place(&writer->tree, branches.items[index].place);

        put_node(writer, &branches.items[index], description, depth + 1);
    }
    if (hidden)
        fprintf(writer->out, "%*sn0: %" PRIu64 " in %zu place%s below massif's threshold (1.00%%)\n", depth + 1, "",
                rest, hidden, hidden == 1 ? "," : "s, all");
    VECTOR_FREE(&branches);
}

static void put_snapshot(struct writer *writer, const struct heap_snapshot *snapshot)
{
    fprintf(writer->out,
            "#-----------\nsnapshot=%zu\n#-----------\ntime=%" PRId64 "\nmem_heap_B=%" PRIu64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            writer->written++, snapshot->ms, snapshot->bytes,
            snapshot == &writer->peak ? "peak"
            : snapshot->is_detailed   ? "detailed"
                                      : "empty");
    if (!snapshot->is_detailed)
        return;
    AUTO_FREE struct strand *strands = memory_allocate(snapshot->stacks.count, sizeof *strands);
    struct branch root = {.bytes = snapshot->bytes, .strands = strands};
    VECTOR_EACH (stack, &snapshot->stacks)
        strands[root.count++] = (struct strand){call_tree_add_stack(&writer->tree, stack->stack_id), stack->bytes};
    writer->threshold = (snapshot->bytes + THRESHOLD_PARTS - 1) / THRESHOLD_PARTS;
    put_node(writer, &root, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.", 0);
}

static void put_description(const char *remark, void *out)
{
    AUTO_FREE char *escaped = export_escape(remark, "#");

    fprintf(out, " %s;", escaped);
}

/* Some readers take only one line of description. */
static void put_heading(const struct writer *writer, const struct export_job *job)
{
    AUTO_FREE char *process = export_describe_process(writer->process);
    AUTO_FREE char *subject = text_format("the heap %s of %s", writer->heap->name, process);
    AUTO_FREE char *escaped = export_escape(subject, "#");
    AUTO_FREE char *command = export_escape(writer->process->row.command, "#");

    fputs("desc:", writer->out);
    export_visit_remarks(job, put_description, writer->out);
    fprintf(writer->out, " %s\ncmd: %s\ntime_unit: ms\n", escaped, command);
}

static bool choose_process(struct writer *writer, struct export_job *job, struct error *error)
{
    const char *name = profile_choose_heap(job);

    VECTOR_EACH (process, &job->report.recording->processes) {
        VECTOR_EACH (heap, &process->heaps) {
            if (filter_has_process(&job->report.analysis->filter, process) && strcmp(heap->name, name) == 0 &&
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
    if (report_has_several_processes(&job->report))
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

/* The last is at the span's last millisecond. */
static bool take_snapshots(struct writer *writer, struct span span, struct error *error)
{
    int64_t length = MAX(span.end_ms - span.start_ms, 1);
    int64_t count = MIN(length, SNAPSHOTS);

    for (int64_t left = count; left--;)
        *VECTOR_ADD(&writer->snapshots) = (struct heap_snapshot){
            .ms = span.start_ms + length - 1 - (int64_t)((double)length * (double)left / (double)count),
            .is_detailed = left % DETAILED_EVERY == 0,
        };
    return heap_snapshots_take(writer->snapshots.items, writer->snapshots.count, writer->tree.analysis, writer->process,
                               writer->heap->number, error);
}

bool massif_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(writer_deinit) struct writer writer = {.out = out, .tree.analysis = job->report.analysis};
    struct span span;
    size_t next = 0;

    if (!choose_process(&writer, job, error) || !take_peak(&writer, error) ||
        !export_find_span_of_events(job, writer.process, "snapshots", &span, error) ||
        !take_snapshots(&writer, span, error))
        return false;
    recording_disconnect(job->report.recording);
    put_heading(&writer, job);
    while (next < writer.snapshots.count && writer.snapshots.items[next].ms < writer.peak.ms)
        put_snapshot(&writer, &writer.snapshots.items[next++]);
    put_snapshot(&writer, &writer.peak);
    while (next < writer.snapshots.count)
        put_snapshot(&writer, &writer.snapshots.items[next++]);
    return true;
}
