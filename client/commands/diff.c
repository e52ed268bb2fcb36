#include <inttypes.h>

#include "analysis/reports/diff.h"
#include "analysis/reports/selection.h"
#include "base/units.h"
#include "client/commands/ranking.h"
#include "client/output/prose.h"
#include "client/output/snapshot_report.h"

enum { EARLIER, LATER, SIDES };

static const struct sort_key sort_keys[] = {{"bytes_delta", DELTA_BYTES},
                                            {"blocks_delta", DELTA_BLOCKS},
                                            {"allocs_delta", DELTA_ALLOCS},
                                            {"bytes", DELTA_BYTES},
                                            {"blocks", DELTA_BLOCKS},
                                            {"allocs", DELTA_ALLOCS},
                                            {0}};

struct comparison {
    struct report *reports[SIDES]; /* between two moments, only the later is used */
    struct groups groups[SIDES];
    struct diff_rows differences;
    bool same_run;
    size_t omitted;
};

static void comparison_deinit(struct comparison *comparison)
{
    VECTOR_FREE(&comparison->differences);
    groups_deinit(&comparison->groups[EARLIER]);
    groups_deinit(&comparison->groups[LATER]);
}

static bool add_groups(struct groups *groups, struct report *report, struct error *error)
{
    *groups = (struct groups){.analysis = report->analysis,
                              .query = {.by = report->options->grouping, .weight = FIGURE_LIVE_BYTES}};
    return groups_add_all(groups, error);
}

/* Compares two moments of one recording. The state at a moment is the sum of all that happened before it. */
static bool compare_moments(struct comparison *comparison, struct error *error)
{
    struct report *report = comparison->reports[LATER];
    struct filter *filter = &report->analysis->filter;
    int64_t moments[SIDES] = {filter->from_ms, filter->to_ms};

    for (size_t side = 0; side < SIDES; side++) {
        selection_set_moment(filter, moments[EARLIER], moments[side]);
        if (!add_groups(&comparison->groups[side], report, error))
            return false;
    }
    return true;
}

static void inherit_warnings(struct comparison *comparison)
{
    struct report **reports = comparison->reports;

    VECTOR_EACH (warning, &reports[EARLIER]->warnings)
        *VECTOR_ADD(&reports[LATER]->warnings) = text_format("%s: %s", reports[EARLIER]->recording->path, *warning);
    reports[LATER]->recording->complete &= reports[EARLIER]->recording->complete;
}

static bool compare_files(struct comparison *comparison, struct error *error)
{
    struct report **reports = comparison->reports;

    for (size_t side = 0; side < SIDES; side++) {
        reports[side]->analysis->filter.stops_at_end = true;
        if (!add_groups(&comparison->groups[side], reports[side], error))
            return false;
        recording_disconnect(reports[side]->recording);
    }
    inherit_warnings(comparison);
    return true;
}

static bool open_sides(struct comparison *comparison, struct error *error)
{
    struct report **reports = comparison->reports;
    const struct options *options = reports[LATER]->options;

    if (!comparison->same_run)
        return report_analyse_file(reports[EARLIER], options->operands.items[EARLIER], error) &&
               report_analyse_file(reports[LATER], options->operands.items[LATER], error);
    if (!options->from && !options->to)
        return error_set(
            error, "nothing to compare; write: memtrack diff FILE_A FILE_B, or memtrack diff FILE --from A --to B");
    return report_analyse(reports[LATER], error);
}

/* A file that has no allocations can only be compared by its snapshots. */
static bool is_about_snapshots(const struct comparison *comparison)
{
    const struct options *options = comparison->reports[LATER]->options;

    if (options->has_grouping || options->snapshot_grouping != BY_PATH_AND_TYPE)
        return !options->has_grouping;
    return recording_has_only_snapshots(comparison->reports[LATER]->recording) ||
           (!comparison->same_run && recording_has_only_snapshots(comparison->reports[EARLIER]->recording));
}

static bool load_snapshots(struct snapshot_set *set, struct report *report, struct error *error)
{
    return snapshot_set_load(set, report->analysis, false, error) &&
           (set->count ||
            error_set(error, "%s has no snapshot to compare; take one with 'memtrack snapshot PID -o FILE'",
                      report->recording->path));
}

static bool compare_snapshots(struct comparison *comparison, struct error *error)
{
    struct report **reports = comparison->reports;
    CLEANUP(snapshot_report_deinit) struct snapshot_report snapshots = {.report = reports[LATER]};
    CLEANUP(snapshot_set_deinit) struct snapshot_set earlier = {0};

    if (reports[LATER]->options->sort)
        return error_set(error, "--sort: snapshots are always compared by bytes; leave it out");
    if (comparison->same_run) {
        if (!snapshot_set_load(&snapshots.set, reports[LATER]->analysis, true, error))
            return false;
    } else {
        if (!load_snapshots(&earlier, reports[EARLIER], error) ||
            !load_snapshots(&snapshots.set, reports[LATER], error))
            return false;
        recording_disconnect(reports[EARLIER]->recording);
        snapshot_set_compare(&snapshots.set, &earlier);
        inherit_warnings(comparison);
    }
    recording_disconnect(reports[LATER]->recording);
    snapshot_report_list(&snapshots);
    snapshot_report_print_diff(&snapshots, comparison->same_run ? NULL : reports[EARLIER]->recording->path);
    return true;
}

static void print_records(struct comparison *comparison)
{
    CLEANUP(records_deinit) struct records records = {.report = comparison->reports[LATER]};

    group_add_keys(&records, comparison->groups->query.by);
    records_add_columns(&records, "allocs_delta", "blocks_delta", "bytes_delta", "pool", "stack", NULL);
    VECTOR_EACH (difference, &comparison->differences) {
        group_put_values(&records, difference->side, difference->row);
        for (size_t delta = 0; delta < DELTAS; delta++)
            records_put_signed(&records, difference->deltas[delta]);
        records_put_text(&records, difference->row->pool);
        records_put_stack(&records, difference->side->analysis, difference->row->stack_id);
    }
    records_finish(&records, comparison->omitted);
}

static void put_delta(struct table *table, int64_t delta, struct unit_text (*format)(uint64_t))
{
    const char *sign = delta > 0 ? "+" : "-";

    table_put_owned(table, text_format("%s%s", delta ? sign : "", format((uint64_t)imaxabs(delta)).text));
}

static void print_text(struct comparison *comparison)
{
    struct report *report = comparison->reports[LATER];
    const struct group_query *query = &comparison->groups->query;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    bool with_pid = comparison->same_run && group_needs_pids(report, query);

    if (comparison->same_run)
        prose_print_heading(report, "Change, by %s", grouping_names[query->by]);
    else
        prose_print_heading(report, "Change from %s, by %s", comparison->reports[EARLIER]->recording->path,
                            grouping_names[query->by]);
    if (!comparison->differences.count) {
        prose_print(report, STYLE_PLAIN, "Nothing differs.");
        return;
    }
    table_add_columns(&table, ALIGN_RIGHT, "LIVE BYTES", "LIVE BLOCKS", "CALLS", NULL);
    table_add_columns(&table, ALIGN_LEFT, "HEAP", NULL);
    group_add_columns(&table, &comparison->groups[LATER], with_pid);
    VECTOR_EACH (difference, &comparison->differences) {
        put_delta(&table, difference->deltas[DELTA_BYTES], size_format);
        put_delta(&table, difference->deltas[DELTA_BLOCKS], count_format);
        put_delta(&table, difference->deltas[DELTA_ALLOCS], count_format);
        group_put_heap(&table, difference->side, difference->row);
        size_t side = comparison->same_run ? LATER : (size_t)(difference->side - comparison->groups);
        group_put_cells(&table, comparison->reports[side], difference->side, difference->row, with_pid);
    }
    putchar('\n');
    table_print(&table);
    prose_print_omission(report, comparison->omitted, "row");
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(report_deinit) struct report earlier = {.options = report->options};
    CLEANUP(comparison_deinit)
    struct comparison comparison = {.reports = {&earlier, report}, .same_run = options->operands.count < SIDES};
    struct diff_rows *differences = &comparison.differences;
    int order = 0;

    if (!options_find_sort(options, sort_keys, &order, error) || !open_sides(&comparison, error))
        return false;
    if (is_about_snapshots(&comparison))
        return compare_snapshots(&comparison, error);
    if (comparison.same_run ? !compare_moments(&comparison, error) : !compare_files(&comparison, error))
        return false;
    recording_disconnect(report->recording);
    diff_rows_find(differences, &comparison.groups[EARLIER], &comparison.groups[LATER], comparison.same_run, order);
    size_t top = ranking_choose_top(report);
    comparison.omitted = top && top < differences->count ? differences->count - top : 0;
    differences->count -= comparison.omitted;
    (options->format == FORMAT_TEXT ? print_text : print_records)(&comparison);
    return true;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "[FILE [FILE_B]]",
    .max_operands = SIDES,
    .option_sets = OPTIONS_FILTER | OPTIONS_DIFF | OPTIONS_FORMAT,
    .reads_snapshots = true,
    .purpose = "what changed between two marks, or two recordings",
    .description = "With --from and --to, compares what was live at those moments, and counts the\n"
                   "calls between them. With two files, compares their ends, or the same window in\n"
                   "each; rows are matched by names, so the builds may differ. Files that memtrack\n"
                   "snapshot wrote are compared by their holders' paths and by type. For the\n"
                   "snapshots in other recordings, give --by path or --by type.\n"
                   "Sort keys: bytes_delta (the default), blocks_delta, allocs_delta.\n",
    .examples = "  memtrack diff run.db --from epoch1 --to epoch2 --by python\n"
                "  memtrack diff before.db after.db --by function --sort allocs_delta\n"
                "  memtrack diff monday.db tuesday.db --by path\n",
    .run = run,
};
