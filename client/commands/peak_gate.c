#include "client/commands/peak_gate.h"

#include <limits.h>

#include "analysis/groups.h"
#include "analysis/peak/process_peak.h"
#include "base/text.h"
#include "base/units.h"
#include "client/output/places.h"

/* Blocks count whole, touched or not, since a small test of a program often touches little of what it allocates. This
 * much that is untouched is a reservation, as a large array of zeros is. */
enum { LEAST_RESERVATION = 128 << 20 };

static void trip_for_heap(struct report *report, const struct heap_total *total)
{
    *VECTOR_ADD(&report->tripped_gates) =
        text_format("--fail-on-peak: the heap %s of %s peaked at %s", total->heap, total->process->title,
                    size_format(total->figures[FIGURE_PEAK_BYTES]).text);
}

static void trip_for_process(struct report *report, const struct process_peak *peak, uint64_t own_bytes)
{
    struct analysis *analysis = report->analysis;
    char *text = text_format("--fail-on-peak: %s peaked at %s", peak->process->title, size_format(own_bytes).text);

    if (peak->lines.list.count) {
        const struct peak_line *top = peak->lines.list.items;
        AUTO_FREE char *place =
            place_describe(analysis, attribution_find_user_line(analysis->attribution, top->stack_id).position, true);

        text_append(&text, "", ", with %s from %s", size_format(top->bytes).text, place);
    }
    *VECTOR_ADD(&report->tripped_gates) = text;
}

static bool is_over(const struct heap_total *total, double limit)
{
    return (double)total->figures[FIGURE_PEAK_BYTES] > limit;
}

/* `totals` are by heap. A pool with no backing may be of memory that is no part of RSS, such as a device's. */
static bool check_process(struct report *report, const struct process *process, const struct heap_total *totals,
                          double limit, struct error *error)
{
    CLEANUP(process_peak_deinit) struct process_peak peak = {0};
    bool may_trip = false;

    if (!process_peak_find(&peak, report->analysis, process, error))
        return false;
    for (size_t heap = 0; heap < process->heaps.count; heap++)
        may_trip |= !totals[heap].is_mappings && is_over(&totals[heap], limit);
    if (!may_trip && (double)peak.rss <= limit)
        return true;
    if (!process_peak_explain(&peak, report->analysis, EFFORT_FULL, error))
        return false;
    uint64_t own_bytes = process_peak_count_own_bytes(&peak, &report->analysis->filter);
    if ((double)own_bytes > limit) {
        trip_for_process(report, &peak, own_bytes);
        return true;
    }
    for (size_t heap = 0; heap < process->heaps.count; heap++) {
        const struct heap_total *total = &totals[heap];
        bool is_reserved = total->figures[FIGURE_PEAK_BYTES] >= peak.rss + LEAST_RESERVATION &&
                           !(heap < sizeof peak.unbacked_pools * CHAR_BIT && peak.unbacked_pools >> heap & 1);

        if (!total->is_mappings && !is_reserved && is_over(total, limit))
            trip_for_heap(report, total);
    }
    return true;
}

bool peak_gate_check(struct report *report, double limit, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = report->analysis,
                            .query = {.by = BY_HEAP, .about = PEAK_BLOCKS, .processes_apart = true}};

    if (!groups_add_all(&groups, error))
        return false;
    VECTOR_EACH (total, &groups.totals) {
        if (report->analysis->filter.heap) {
            if (is_over(total, limit))
                trip_for_heap(report, total);
        } else if (total->heap == total->process->heaps.items[0].name &&
                   !check_process(report, total->process, total, limit, error)) {
            return false;
        }
    }
    return true;
}
