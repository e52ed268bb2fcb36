#include "client/commands/fail_on.h"

#include <limits.h>

#include "analysis/leaks/leaks.h"
#include "analysis/peak/process_peak.h"
#include "base/text.h"
#include "base/units.h"

static bool check_leak(struct report *report, double limit, struct error *error)
{
    CLEANUP(groups_deinit) struct groups groups = {.analysis = report->analysis, .query.by = BY_HEAP};
    CLEANUP(leaks_deinit) struct leaks leaks = {.groups = &groups, .suppressions = &report->suppressions};

    if (!leaks_add_all(&leaks, error))
        return false;
    if (!leaks.scanned_processes)
        return error_set(error,
                         "--fail-on-leak: no process in %s was scanned, so there is no telling what is lost; let the "
                         "program exit by itself, or add --scan while it runs",
                         report->recording->path);
    if (leaks.unscanned_processes)
        *VECTOR_ADD(&report->warnings) =
            text_format("--fail-on-leak leaves out %zu process image%s that could not be scanned",
                        leaks.unscanned_processes, plural(leaks.unscanned_processes));
    uint64_t blocks = leaks.totals[VERDICT_LOST].blocks + leaks.totals[VERDICT_INDIRECT].blocks;
    uint64_t bytes = leaks.totals[VERDICT_LOST].bytes + leaks.totals[VERDICT_INDIRECT].bytes;
    if (limit > 0 ? (double)bytes > limit : blocks > 0)
        *VECTOR_ADD(&report->failed_checks) =
            text_format("--fail-on-leak: %s is lost, in %s block%s", size_format(bytes).text, count_format(blocks).text,
                        plural(blocks));
    return true;
}

static bool check_growth(struct report *report, double limit, struct error *error)
{
    const struct findings *findings = report_find_findings(report, error);

    if (!findings)
        return false;
    VECTOR_EACH (growth, &findings->growth)
        if ((double)growth->bytes_per_second > limit)
            *VECTOR_ADD(&report->failed_checks) =
                text_format("--fail-on-growth: %s grows by %s a second", growth->process->title,
                            size_format(growth->bytes_per_second).text);
    return true;
}

/* --fail-on-peak counts blocks whole, touched or not, since a small test of a program often touches little of what it
 * allocates. But a heap that exceeds RSS by this much only reserves memory, as a large array of zeros does. */
enum { LEAST_RESERVATION = 128 << 20 };

static void fail_for_heap(struct report *report, const struct heap_total *total)
{
    *VECTOR_ADD(&report->failed_checks) =
        text_format("--fail-on-peak: the heap %s of %s peaked at %s", total->heap, total->process->title,
                    size_format(total->figures[FIGURE_PEAK_BYTES]).text);
}

static void fail_for_process(struct report *report, const struct process_peak *peak, uint64_t own_bytes)
{
    struct analysis *analysis = report->analysis;
    char *text = text_format("--fail-on-peak: %s peaked at %s", peak->process->title, size_format(own_bytes).text);

    if (peak->lines.list.count) {
        const struct peak_line *top = peak->lines.list.items;
        AUTO_FREE char *place = label_user_line(analysis, top->stack_id);

        text_append(&text, "", ", with %s from %s", size_format(top->bytes).text, place);
    }
    *VECTOR_ADD(&report->failed_checks) = text;
}

static bool is_over(const struct heap_total *total, double limit)
{
    return (double)total->figures[FIGURE_PEAK_BYTES] > limit;
}

/* Checks a process's resident memory, and then each of its heaps, whose peaks are in `totals`. A pool with no backing
 * is always checked, since its memory may be outside RSS, as a device's is. */
static bool check_process(struct report *report, const struct process *process, const struct heap_total *totals,
                          double limit, struct error *error)
{
    CLEANUP(process_peak_deinit) struct process_peak peak = {0};
    bool may_fail = false;

    if (!process_peak_find(&peak, report->analysis, process, error))
        return false;
    for (size_t heap = 0; heap < process->heaps.count; heap++)
        if (!totals[heap].is_mappings && is_over(&totals[heap], limit))
            may_fail = true;
    if (!may_fail && (double)peak.rss <= limit)
        return true;
    if (!process_peak_explain(&peak, report->analysis, EFFORT_FULL, error))
        return false;
    uint64_t own_bytes = process_peak_count_own_bytes(&peak, &report->analysis->filter);
    if ((double)own_bytes > limit) {
        fail_for_process(report, &peak, own_bytes);
        return true;
    }
    for (size_t heap = 0; heap < process->heaps.count; heap++) {
        const struct heap_total *total = &totals[heap];
        bool is_unbacked = heap < sizeof peak.unbacked_pools * CHAR_BIT && (peak.unbacked_pools >> heap & 1);
        bool is_reserved = !is_unbacked && total->figures[FIGURE_PEAK_BYTES] >= peak.rss + LEAST_RESERVATION;

        if (!total->is_mappings && !is_reserved && is_over(total, limit))
            fail_for_heap(report, total);
    }
    return true;
}

static bool check_peak(struct report *report, double limit, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = report->analysis,
                            .query = {.by = BY_HEAP, .about = PEAK_BLOCKS, .processes_apart = true}};

    if (!groups_add_all(&groups, error))
        return false;
    VECTOR_EACH (total, &groups.totals) {
        if (report->analysis->filter.heap) {
            if (is_over(total, limit))
                fail_for_heap(report, total);
        } else if (total->heap == total->process->heaps.items[0].name &&
                   !check_process(report, total->process, total, limit, error)) {
            return false;
        }
    }
    return true;
}

bool fail_on_check(struct report *report, struct error *error)
{
    static bool (*const checks[FAIL_ON_KINDS])(struct report *, double, struct error *) = {
        [FAIL_ON_LEAK] = check_leak, [FAIL_ON_GROWTH] = check_growth, [FAIL_ON_PEAK] = check_peak};

    for (size_t kind = 0; kind < FAIL_ON_KINDS; kind++)
        if (report->options->fail_on[kind].is_set && !checks[kind](report, report->options->fail_on[kind].limit, error))
            return false;
    return true;
}
