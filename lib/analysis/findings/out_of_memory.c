#include "analysis/findings/out_of_memory.h"

#include <signal.h>

#include "analysis/peak/process_peak.h"
#include "base/text.h"
#include "base/units.h"

enum {
    FATAL_WITHIN_MS = 2000, /* a process that fails this soon after a request is taken to have died of it */
    LARGE_SHARE = 4,        /* a request for this share of the peak is itself the problem */
};

/* No address space is this large. */
#define ABSURD_BYTES (UINT64_C(1) << 56)

struct context {
    struct finding_list *list;
    struct analysis *analysis;
    const struct process *process;
    struct process_peak *peak; /* all zeros until a failure needs it */
};

static bool has_failed_soon_after(const struct process_row *process, int64_t ms)
{
    bool has_crashed = process->signal == SIGABRT || process->signal == SIGSEGV || process->signal == SIGILL ||
                       process->signal == SIGTRAP;

    return (has_crashed || process->exit_code > 0) && process->ended_ms - ms <= FATAL_WITHIN_MS;
}

/* Runtimes try to reserve vast ranges, and most carry on when refused. So a failed reservation is a finding only if the
 * process died soon afterwards. */
static bool is_finding(const struct context *context, const struct failure_row *failure)
{
    struct analysis *analysis = context->analysis;

    return failure->count > failure->recovered &&
           (!failure->is_reservation || has_failed_soon_after(&context->process->row, failure->ms)) &&
           filter_overlaps(&analysis->filter, failure->ms, failure->ms) &&
           filter_has_heap(&analysis->filter, &context->process->heaps.items[failure->heap]) &&
           analysis_has_stack(analysis, failure->stack_id, NULL);
}

static void advise_on_largest_line(struct finding *finding, const struct context *context)
{
    const struct process_peak *peak = context->peak;
    struct finding largest = {0};

    if (peak->lines.list.count)
        finding_locate(&largest, context->analysis, peak->lines.list.items[0].stack_id);
    AUTO_FREE char *line = finding_describe_line(&largest);
    if (line)
        finding_advise(finding, "Hold less at once: the process had reached %s, of which %s came from %s.",
                       size_format(peak->rss).text, size_format(peak->lines.list.items[0].bytes).text, line);
    else
        finding_advise(finding, "Hold less at once: the process had reached %s.", size_format(peak->rss).text);
}

static bool is_large(const struct context *context, const struct failure_row *failure)
{
    return failure->bytes >= context->peak->rss / LARGE_SHARE;
}

static uint64_t count_unrecovered(const struct failure_row *failure)
{
    return failure->count - failure->recovered;
}

/* `count` is how many failed requests the finding stands for. */
static void add_failure(const struct context *context, const struct failure_row *failure, uint64_t count)
{
    struct finding *finding = finding_add(context->list, FINDING_OUT_OF_MEMORY, context->process, failure->bytes);

    finding_locate(finding, context->analysis, failure->stack_id);
    finding->heap = context->process->heaps.items[failure->heap].name;
    finding->from_ms = failure->ms;
    finding->to_ms = failure->ms;
    finding->what = text_copy("a request that failed");
    finding->headline = text_copy("could not be allocated");
    if (count > 1)
        text_append(&finding->headline, ", ", "one of %s requests that failed", count_format(count).text);
    if (failure->bytes >= ABSURD_BYTES) {
        finding_advise(finding, "Check how this size is worked out: no machine has so much, so it probably comes from "
                                "a negative number or an overflow.");
        return;
    }
    if (is_large(context, failure))
        finding_advise(finding, "Ask for less at once: check the sizes that this line is given, and use a smaller "
                                "batch or work in pieces.");
    else
        advise_on_largest_line(finding, context);
    finding_advise(finding, "If it really needs this much, raise the limit that `ulimit -v` or `ulimit -d` shows, or "
                            "use a machine with more memory.");
}

static bool add_kill(struct context *context, const struct kill_row *kill, struct error *error)
{
    const struct filter *filter = &context->analysis->filter;
    const struct process_row *process = &context->process->row;
    CLEANUP(process_peak_deinit) struct process_peak last = {0};

    if (!filter_overlaps(filter, process->ended_ms, process->ended_ms))
        return true;
    if (!process_peak_find_last(&last, context->analysis, context->process, kill, error))
        return false;
    const struct peak_line *top = last.lines.list.count ? last.lines.list.items : NULL;
    if (!top && (filter->heap || filter_selects_stacks(filter)))
        return true;
    struct finding *finding = finding_add(context->list, FINDING_OUT_OF_MEMORY, context->process, last.rss);
    finding->from_ms = process->ended_ms;
    finding->to_ms = process->ended_ms;
    finding->headline = text_copy("was resident when the kernel's OOM killer ended the process");
    finding->what = text_copy("the largest part of it");
    if (top) {
        finding_locate(finding, context->analysis, top->stack_id);
        finding->heap = top->heap->name;
        finding_advise(finding, "Hold less at once: this line held the most, %s.", size_format(top->bytes).text);
    }
    if (!kill->limit_bytes)
        finding_advise(finding, "Its cgroup shows no limit, so the machine itself ran out, or a container around it.");
    else if (last.rss < kill->limit_bytes / 2)
        finding_advise(finding,
                       "Its cgroup's limit of %s also covers the other processes in it and their files in /dev/shm: "
                       "run fewer workers, or raise the job's memory limit.",
                       size_format(kill->limit_bytes).text);
    else
        finding_advise(finding, "If it really needs this much, raise the job's memory limit, which is %s.",
                       size_format(kill->limit_bytes).text);
    return true;
}

/* Each large request is a cause of its own. Once memory is used up, small ones fail all over the program, so the stack
 * that failed most stands for them all. An allocator that is refused a reservation asks for less each time, so its last
 * attempt is nearest to what the program wanted. */
static bool add_failures(struct context *context, const struct oom_history *oom_history, struct error *error)
{
    const struct failure_row *small = NULL;
    const struct failure_row *reservation = NULL;
    uint64_t small_count = 0;

    VECTOR_EACH (failure, &oom_history->failures) {
        if (!is_finding(context, failure))
            continue;
        if (!context->peak->is_explained &&
            (!process_peak_find(context->peak, context->analysis, context->process, error) ||
             !process_peak_explain(context->peak, context->analysis, EFFORT_QUICK, error)))
            return false;
        if (!is_large(context, failure)) {
            small = !small || count_unrecovered(failure) > count_unrecovered(small) ? failure : small;
            small_count += count_unrecovered(failure);
        } else if (failure->is_reservation) {
            reservation = !reservation || failure->ms >= reservation->ms ? failure : reservation;
        } else {
            add_failure(context, failure, count_unrecovered(failure));
        }
    }
    if (reservation)
        add_failure(context, reservation, 1);
    if (small)
        add_failure(context, small, small_count);
    return true;
}

bool findings_add_out_of_memory(struct finding_list *list, struct analysis *analysis, const struct process *process,
                                struct error *error)
{
    CLEANUP(oom_history_deinit) struct oom_history oom_history = {0};
    CLEANUP(process_peak_deinit) struct process_peak peak = {0};
    struct context context = {list, analysis, process, &peak};

    if (!oom_history_load(&oom_history, analysis->recording, process, error) ||
        !add_failures(&context, &oom_history, error))
        return false;
    return oom_history.kill.killer != KILLER_OOM || add_kill(&context, &oom_history.kill, error);
}
