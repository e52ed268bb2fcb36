#include "client/output/snapshot_report.h"

#include "base/text.h"
#include "client/output/prose.h"
#include "client/output/snapshot_records.h"
#include "client/output/snapshot_text.h"

#define HOW_TO_TAKE "take one of a running process with 'memtrack snapshot PID'"

void snapshot_report_list(struct snapshot_report *snapshots)
{
    struct report *report = snapshots->report;

    holder_list_find(&snapshots->holders, &snapshots->set, report->analysis, MAX(report->options->depth, 1));
    type_list_find(&snapshots->objects, &snapshots->set);
}

bool snapshot_report_load(struct snapshot_report *snapshots, struct error *error)
{
    struct report *report = snapshots->report;

    if (!snapshot_set_load(&snapshots->set, report->analysis, report->options->from != NULL, error))
        return false;
    recording_disconnect(report->recording);
    snapshot_report_list(snapshots);
    return true;
}

void snapshot_report_deinit(struct snapshot_report *snapshots)
{
    VECTOR_FREE(&snapshots->objects);
    holder_list_deinit(&snapshots->holders);
    snapshot_set_deinit(&snapshots->set);
}

static void warn(struct report *report, const char *message)
{
    *VECTOR_ADD_FIRST(&report->warnings) = text_copy(message);
}

static bool selects_allocations(const struct filter *filter)
{
    return filter->heap || filter_selects_stacks(filter);
}

/* An empty report would read as "nothing is kept", so it says why it is empty. */
static void warn_of_absence(const struct snapshot_report *snapshots)
{
    struct report *report = snapshots->report;
    const struct filter *filter = &report->analysis->filter;

    if (snapshots->set.count && snapshots->set.unpaired)
        warn(report, "processes that have only one snapshot are left out; leave out --from to see them");
    else if (snapshots->set.unpaired)
        warn(report, "a change needs two snapshots of a process, and there is only one; leave out --from, or take "
                     "another with 'memtrack snapshot PID'");
    else if (!snapshots->set.count && (filter->windowed || filter->pid || filter->has_rank || filter->host))
        warn(report, "no snapshot passes the filters; leave them out, or " HOW_TO_TAKE);
    else if (!snapshots->set.count)
        warn(
            report,
            "this recording has no snapshot, since memtrackd takes one by itself only when memory grows; " HOW_TO_TAKE);
}

static void warn_of_unfiltered_objects(struct report *report)
{
    if (selects_allocations(&report->analysis->filter))
        warn(report, "types are counted without their stacks, so --heap, --module and --under do not narrow them");
}

/* Text has the notes below its table. For programs they are warnings, which nobody overlooks. */
static void warn_of_notes(const struct snapshot_report *snapshots)
{
    VECTOR_EACH (pair, &snapshots->set) {
        AUTO_FREE char *notes = snapshot_text_join_notes(pair);

        if (notes)
            *VECTOR_ADD(&snapshots->report->warnings) = text_format("%s: %s", pair->process->title, notes);
    }
}

/* Returns whether the report is text. */
static bool begin(const struct snapshot_report *snapshots)
{
    warn_of_absence(snapshots);
    if (snapshots->report->options->format == FORMAT_TEXT)
        return true;
    warn_of_notes(snapshots);
    return false;
}

static bool has_any_holder(const struct snapshot_set *set)
{
    VECTOR_EACH (pair, set)
        if (snapshot_pair_has_holders(pair))
            return true;
    return false;
}

static void suggest_after_holders(const struct snapshot_report *snapshots)
{
    struct report *report = snapshots->report;
    bool has_inner = false;

    VECTOR_EACH (entry, &snapshots->holders)
        has_inner |= entry->has_inner;
    if (has_inner && report->options->depth <= 1)
        prose_suggest(report, "What is inside them", "holders", "--depth 2", NULL);
    prose_suggest(report, "All of it by type", "objects", "", NULL);
}

void snapshot_report_print_holders(struct snapshot_report *snapshots)
{
    struct report *report = snapshots->report;

    if (!begin(snapshots)) {
        snapshot_records_print_holders(report, &snapshots->set, &snapshots->holders);
        return;
    }
    prose_print_heading(report, snapshots->set.is_change ? "Change in what keeps memory" : "What keeps memory");
    if (!snapshots->set.count)
        return;
    snapshot_text_print_subject(report, &snapshots->set);
    /* A snapshot that had too little memory to find the holders still has the types. */
    if (has_any_holder(&snapshots->set))
        snapshot_text_print_holders(report, &snapshots->set, &snapshots->holders, 1);
    else
        snapshot_text_print_objects(report, &snapshots->set, &snapshots->objects, 1);
    snapshot_text_print_coverage(report, &snapshots->set);
    if (!snapshots->is_unsaved)
        suggest_after_holders(snapshots);
}

void snapshot_report_print_objects(struct snapshot_report *snapshots)
{
    struct report *report = snapshots->report;

    warn_of_unfiltered_objects(report);
    if (!begin(snapshots)) {
        snapshot_records_print_objects(report, &snapshots->set, &snapshots->objects);
        return;
    }
    prose_print_heading(report, snapshots->set.is_change ? "Change in memory by type" : "Memory by type");
    if (!snapshots->set.count)
        return;
    snapshot_text_print_subject(report, &snapshots->set);
    snapshot_text_print_objects(report, &snapshots->set, &snapshots->objects, 1);
    snapshot_text_print_coverage(report, &snapshots->set);
    prose_suggest(report, "What keeps them", "holders", "", NULL);
}

void snapshot_report_print_diff(struct snapshot_report *snapshots, const char *earlier_path)
{
    struct report *report = snapshots->report;
    enum snapshot_grouping by = report->options->snapshot_grouping;
    size_t tables = by == BY_PATH_AND_TYPE ? 2 : 1;

    if (by != BY_PATH)
        warn_of_unfiltered_objects(report);
    if (!begin(snapshots)) {
        snapshot_records_print_diff(report, &snapshots->set,
                                    by == BY_TYPE ? &(struct holder_list){0} : &snapshots->holders,
                                    by == BY_PATH ? &(struct type_list){0} : &snapshots->objects);
        return;
    }
    if (earlier_path)
        prose_print_heading(report, "Change from %s", earlier_path);
    else
        prose_print_heading(report, "Change");
    if (!snapshots->set.count)
        return;
    if (!earlier_path)
        snapshot_text_print_subject(report, &snapshots->set);
    if (by != BY_TYPE && has_any_holder(&snapshots->set))
        snapshot_text_print_holders(report, &snapshots->set, &snapshots->holders, tables);
    if (by != BY_PATH)
        snapshot_text_print_objects(report, &snapshots->set, &snapshots->objects, tables);
    snapshot_text_print_coverage(report, &snapshots->set);
}
