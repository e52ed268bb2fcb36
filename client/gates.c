#include "client/gates.h"

#include <sys/param.h>

#include "analysis/growth.h"
#include "analysis/leaks.h"
#include "base/units.h"

static bool check_leak(struct report *report, double limit, struct error *error)
{
    CLEANUP(groups_deinit) struct groups groups = {.analysis = report->analysis, .question.by = BY_HEAP};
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
        *VECTOR_ADD(&report->tripped_gates) =
            text_format("--fail-on-leak: %s is lost, in %s block%s", size_format(bytes).text, count_format(blocks).text,
                        plural(blocks));
    return true;
}

/* A row's stacks may differ in whether they are suppressed. This adds up, by row, the gains of those that are. */
static bool sum_suppressed_gains(struct report *report, const struct process *process, const struct growth *growth,
                                 uint64_t *gains, struct error *error)
{
    struct tally_keys keys = {0};
    bool is_loaded = recording_load_tally_keys(report->recording, process, &keys, error);

    for (size_t number = 0; number < MIN(keys.count, growth->tallies.count); number++) {
        const struct tally_growth *tally = &growth->tallies.items[number];

        if (tally->row && tally->bytes > tally->first_bytes &&
            suppressions_match(&report->suppressions, report->analysis, &keys.items[number]))
            gains[tally->row - 1] += tally->bytes - tally->first_bytes;
    }
    VECTOR_FREE(&keys);
    return is_loaded;
}

/* What pools took and what they handed out would count twice, so the larger stands for both. */
static bool check_growth(struct report *report, double limit, struct error *error)
{
    VECTOR_EACH (process, &report->recording->processes) {
        CLEANUP(groups_deinit)
        struct groups groups = {.analysis = report->analysis,
                                .question.by = report->options->grouping == BY_PYTHON ? BY_PYTHON : BY_SITE};
        CLEANUP(growth_deinit) struct growth growth = {.groups = &groups};
        uint64_t plain = 0;
        uint64_t in_pools[2] = {0};

        if (!filter_has_process(&report->analysis->filter, process))
            continue;
        if (!growth_add_process(&growth, process, error))
            return false;
        AUTO_FREE uint64_t *suppressed = memory_allocate(growth.rows.count, sizeof *suppressed);
        if (!sum_suppressed_gains(report, process, &growth, suppressed, error))
            return false;
        VECTOR_EACH (row, &groups.rows) {
            const char *heap = groups.totals.items[row->total].heap;
            uint64_t gained = growth.rows.items[row->id].gained;
            double unsuppressed = gained ? 1 - (double)suppressed[row->id] / (double)gained : 1;
            bool is_plain = !row->label && (heap == process->heaps.items[HEAP_MALLOC].name ||
                                            heap == process->heaps.items[HEAP_MMAP].name);
            uint64_t *sum = is_plain ? &plain : &in_pools[row->label];

            *sum += (uint64_t)((double)row->figures[FIGURE_RATE] * unsuppressed);
        }
        uint64_t rate = plain + MAX(in_pools[false], in_pools[true]);
        if ((double)rate > limit)
            *VECTOR_ADD(&report->tripped_gates) =
                text_format("--fail-on-growth: %s grows by %s a second", process->title, size_format(rate).text);
    }
    return true;
}

static bool check_peak(struct report *report, double limit, struct error *error)
{
    CLEANUP(groups_deinit)
    struct groups groups = {.analysis = report->analysis,
                            .question = {.by = BY_HEAP, .about = PEAK_BLOCKS, .processes_apart = true}};

    if (!groups_add_all(&groups, error))
        return false;
    VECTOR_EACH (total, &groups.totals) {
        uint64_t bytes = total->figures[FIGURE_PEAK_BYTES];

        if ((double)bytes > limit && (report->analysis->filter.heap || !total->is_mappings))
            *VECTOR_ADD(&report->tripped_gates) =
                text_format("--fail-on-peak: the heap %s of %s peaked at %s", total->heap, total->process->title,
                            size_format(bytes).text);
    }
    return true;
}

bool gates_check(struct report *report, struct error *error)
{
    static bool (*const checks[GATES])(struct report *, double, struct error *) = {
        [GATE_LEAK] = check_leak, [GATE_GROWTH] = check_growth, [GATE_PEAK] = check_peak};

    for (size_t gate = 0; gate < GATES; gate++)
        if (report->options->gates[gate].is_set && !checks[gate](report, report->options->gates[gate].limit, error))
            return false;
    return true;
}

enum exit_status gates_conclude(struct report *report)
{
    fflush(stdout);
    VECTOR_EACH (text, &report->tripped_gates)
        terminal_print_line(stderr, "memtrack: %s", *text);
    return report->tripped_gates.count ? STATUS_GATE_TRIPPED : STATUS_DONE;
}
