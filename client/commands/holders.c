/* The commands `holders` and `objects`, which read the snapshots of a recording. */
#include "client/commands/commands.h"
#include "client/output/snapshot_report.h"

static bool print_snapshots(struct report *report, void (*print)(struct snapshot_report *snapshots),
                            struct error *error)
{
    CLEANUP(snapshot_report_deinit) struct snapshot_report snapshots = {.report = report};

    if (!report_analyse(report, error) || !snapshot_report_load(&snapshots, error))
        return false;
    print(&snapshots);
    return true;
}

static bool run_holders(struct report *report, struct error *error)
{
    return print_snapshots(report, snapshot_report_print_holders, error);
}

static bool run_objects(struct report *report, struct error *error)
{
    return print_snapshots(report, snapshot_report_print_objects, error);
}

const struct command holders_command = {
    .name = "holders",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_FORMAT | OPTIONS_DEPTH,
    .reads_snapshots = true,
    .purpose = "which variables keep memory alive, from a snapshot",
    .description = "Lists what keeps memory alive in each process's latest snapshot. RETAINED is\n"
                   "what dropping the holder would free. With --from, shows the change between the\n"
                   "two snapshots nearest to --from and --to. --heap, --module and --under keep the\n"
                   "holders of such allocations, where those were recorded.\n",
    .examples = "  memtrack holders run.db\n"
                "  memtrack holders run.db --depth 3 --top 1\n"
                "  memtrack holders run.db --from epoch1 --to epoch2\n",
    .run = run_holders,
};

const struct command objects_command = {
    .name = "objects",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_FORMAT,
    .reads_snapshots = true,
    .purpose = "what memory is made of, by type, from a snapshot",
    .description = "Counts the blocks in each process's latest snapshot by their Python type, their\n"
                   "C++ class, or else their size. With --from, shows the change between the two\n"
                   "snapshots nearest to --from and --to.\n",
    .examples = "  memtrack objects run.db\n"
                "  memtrack objects run.db --from epoch1 --to epoch2\n",
    .run = run_objects,
};
