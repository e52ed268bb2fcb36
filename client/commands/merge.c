#include "store/merge/merge.h"

#include "analysis/reports/site_table.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/prose.h"

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    struct merge_plan plan = {options->operands.items, options->operands.count, options->output, options->force,
                              site_table_fill};

    if (!options->output)
        return error_set(error, "the result needs a name; write: memtrack merge -o OUT FILE...");
    if (!merge_recordings(&plan, error) || !report_open(report, options->output, error))
        return false;
    size_t images = report->recording->processes.count;
    report_print_warnings_aside(report);
    prose_print(report, STYLE_PLAIN, "Merged %zu recording%s with %zu process image%s into %s.",
                options->operands.count, plural(options->operands.count), images, plural(images), options->output);
    prose_suggest(report, "Which one differs", "summary", "", NULL);
    prose_suggest(report, "Which one leaks", "leaks", "--by process", NULL);
    return true;
}

const struct command merge_command = {
    .name = "merge",
    .operands = "-o OUT FILE...",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .option_sets = OPTIONS_OUTPUT,
    .purpose = "join recordings, such as one for each rank, into one",
    .description = "Writes one recording that holds every process of the others, and on which every\n"
                   "report works. Times are lined up by the machines' clocks. With --by process, a\n"
                   "report then says which rank differs, and --rank or --host looks at one alone.\n",
    .examples = "  mpirun -n 8 memtrackd run -o rank%r.db -- python3 train.py\n"
                "  memtrack merge -o job.db rank*.db\n"
                "  memtrack leaks job.db --by process\n",
    .run = run,
};
