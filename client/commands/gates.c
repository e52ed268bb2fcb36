#include "client/commands/gates.h"

#include "analysis/leaks/leaks.h"
#include "base/units.h"
#include "client/commands/peak_gate.h"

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
        *VECTOR_ADD(&report->tripped_gates) =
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
            *VECTOR_ADD(&report->tripped_gates) =
                text_format("--fail-on-growth: %s grows by %s a second", growth->process->title,
                            size_format(growth->bytes_per_second).text);
    return true;
}

bool gates_check(struct report *report, struct error *error)
{
    static bool (*const checks[GATES])(struct report *, double, struct error *) = {
        [GATE_LEAK] = check_leak, [GATE_GROWTH] = check_growth, [GATE_PEAK] = peak_gate_check};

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
