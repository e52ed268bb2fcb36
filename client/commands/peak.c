#include "base/units.h"
#include "client/commands/ranking.h"
#include "client/output/prose.h"

static void put_values(struct records *records, const struct groups *groups, const struct group *row)
{
    records_put_count(records, row->figures[FIGURE_PEAK_BLOCKS]);
    records_put_count(records, row->figures[FIGURE_PEAK_BYTES]);
    records_put_count(records, (uint64_t)groups->totals.items[row->total].peak_ms);
}

static void print_total(const struct report *report, const struct heap_total *total)
{
    AUTO_FREE char *process = label_process(total->process);
    uint64_t blocks = total->figures[FIGURE_PEAK_BLOCKS];

    prose_print(report, STYLE_STRONG, "%s: %s in %s block%s at the heap's peak, %s after the start", total->heap,
                size_format(total->figures[FIGURE_PEAK_BYTES]).text, count_format(blocks).text, plural(blocks),
                duration_format(total->peak_ms).text);
    prose_print(report, STYLE_PLAIN, "In %s", process);
}

static void put_cells(struct table *table, const struct groups *groups, const struct group *row)
{
    table_put(table, size_format(row->figures[FIGURE_PEAK_BYTES]).text);
    table_put(table, count_format(row->figures[FIGURE_PEAK_BLOCKS]).text);
    ranking_put_share(table, groups, row);
}

static const struct ranking peak = {
    .title = "Live at the peak",
    .query = {.about = PEAK_BLOCKS, .processes_apart = true},
    .sort_keys = (const struct sort_key[]){{"bytes", FIGURE_PEAK_BYTES}, {"blocks", FIGURE_PEAK_BLOCKS}, {0}},
    .nothing = "No block was live at the peak.",
    .has_process_peak = true,
    .keys = {"blocks", "bytes", "peak_ms"},
    .put_values = put_values,
    .print_total = print_total,
    .titles = {"BYTES", "BLOCKS", "SHARE"},
    .put_cells = put_cells,
};

static bool run(struct report *report, struct error *error)
{
    return ranking_run(&peak, report, error);
}

const struct command peak_command = {
    .name = "peak",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_FAIL_ON,
    .purpose = "who held the memory when there was most of it",
    .description = "Leads with the moment of the process's highest resident memory, and the lines\n"
                   "that held it in any heap. Then it ranks the blocks that were live when each heap\n"
                   "was at its own highest; --heap shows only that. A window finds the highest point\n"
                   "inside it; --module and --under show their part of the whole peak.\n"
                   "Sort keys: bytes (the default), blocks.\n",
    .examples = "  memtrack peak run.db --by module\n"
                "  memtrack peak run.db --heap malloc --from 1m --to 2m\n",
    .run = run,
};
