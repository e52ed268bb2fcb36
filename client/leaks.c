#include "base/units.h"
#include "client/page.h"
#include "client/ranking.h"

static void add_keys(struct records *records)
{
    records_add_columns(records, "blocks", "bytes", "kind", NULL);
}

static void put_values(struct records *records, const struct groups *groups, const struct group *row)
{
    (void)groups;
    records_put_count(records, row->figures[FIGURE_LIVE_BLOCKS]);
    records_put_count(records, row->figures[FIGURE_LIVE_BYTES]);
    records_put_text(records, "unscanned");
}

static void print_total(const struct report *report, const struct total *total)
{
    uint64_t blocks = total->figures[FIGURE_LIVE_BLOCKS];

    page_print(report, STYLE_STRONG, "%s: %s in %s unscanned block%s", total->heap,
               size_format(total->figures[FIGURE_LIVE_BYTES]).text, count_format(blocks).text, plural(blocks));
}

static void put_cells(struct table *table, const struct groups *groups, const struct group *row)
{
    ranking_put_block_cells(table, groups, row, FIGURE_LIVE_BYTES, FIGURE_LIVE_BLOCKS);
}

static const struct ranking leaks = {
    .title = "Live at the end",
    .question = {.about = LIVE_BLOCKS},
    .sort_keys = (const struct sort_key[]){{"bytes", FIGURE_LIVE_BYTES}, {"blocks", FIGURE_LIVE_BLOCKS}, {0}},
    .remark = "These are not proven leaks: memory was not scanned, so some may still be in use.",
    .nothing = "No block was live at the end.",
    .add_keys = add_keys,
    .put_values = put_values,
    .print_total = print_total,
    .add_columns = ranking_add_block_columns,
    .put_cells = put_cells,
};

const struct command leaks_command = {
    .name = "leaks",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_LEAKS,
    .purpose = "what was never freed, and who allocated it",
    .description = "Ranks the blocks that were live when their process ended. They are 'unscanned':\n"
                   "nothing shows that the program had lost them. A window keeps those that were\n"
                   "allocated in it. Sort keys: bytes (the default), blocks.\n",
    .examples = "  memtrack leaks run.db\n"
                "  memtrack leaks run.db --from 30s --by stack\n"
                "  memtrack leaks run.db --all --json\n",
    .run = ranking_run,
    .ranking = &leaks,
};
