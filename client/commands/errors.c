#include "analysis/reports/selection.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"
#include "client/output/stack_text.h"

enum { LINES_PER_ERROR = 4 };

static void put_stack(struct records *records, uint32_t stack_id)
{
    if (stack_id)
        records_put_stack(records, records->report->analysis, stack_id);
    else
        records_put_text(records, NULL);
}

static void print_records(struct report *report, const struct error_summary *found, size_t shown)
{
    CLEANUP(records_deinit) struct records records = {.report = report};
    const char *unchecked[HEAP_ERRORS];

    records_add_columns(&records, PROCESS_KEYS, "kind", "count", "ms", "address", "detail", "stack", "allocated_at",
                        "freed_at", NULL);
    for (const struct error_row *row = found->rows.items; row < found->rows.items + shown; row++) {
        process_put_values(&records, recording_find_process(report->recording, row->process_id));
        records_put_text(&records, heap_error_names[row->kind]);
        records_put_count(&records, row->count);
        records_put_signed(&records, row->ms);
        records_put_count(&records, row->address);
        records_put_text(&records, row->detail);
        put_stack(&records, row->stack_id);
        put_stack(&records, row->allocated_stack_id);
        put_stack(&records, row->freed_stack_id);
    }
    json_put_texts(&records.extras, "unchecked", unchecked, selection_list_unchecked(found, unchecked));
    records_finish(&records, found->rows.count - shown);
}

static void print_rows(struct report *report, const struct error_summary *found, size_t shown)
{
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    table_add_columns(&table, ALIGN_LEFT, "KIND", NULL);
    table_add_columns(&table, ALIGN_RIGHT, "TIMES", NULL);
    process_add_columns(&table, report->recording);
    table_add_columns(&table, ALIGN_LEFT, "THE FIRST TIME", NULL);
    for (const struct error_row *row = found->rows.items; row < found->rows.items + shown; row++) {
        table_put(&table, heap_error_names[row->kind]);
        table_put(&table, count_format(row->count).text);
        process_put_cells(&table, report->recording, recording_find_process(report->recording, row->process_id));
        table_put(&table, row->detail);
        if (row->stack_id)
            stack_text_put_titled(&table, report, "found in", row->stack_id);
        else
            table_put_note(&table, "found by a scan");
        if (row->allocated_stack_id)
            stack_text_put_titled(&table, report, "allocated by", row->allocated_stack_id);
        if (row->freed_stack_id)
            stack_text_put_titled(&table, report, "freed by", row->freed_stack_id);
    }
    putchar('\n');
    table_print(&table);
    prose_print_omission(report, found->rows.count - shown, "error");
    putchar('\n');
}

static void print_text(struct report *report, const struct error_summary *found, size_t shown)
{
    AUTO_FREE char *nowhere = NULL;
    AUTO_FREE char *partly = NULL;

    prose_print_heading(report, "Heap errors");
    if (found->total) {
        prose_print(report, STYLE_STRONG, "%s error%s.", count_format(found->total).text, plural(found->total));
        print_rows(report, found, shown);
    } else {
        prose_print(report, STYLE_STRONG,
                    found->watched[ERROR_DOUBLE_FREE] || !report->recording->estimated
                        ? "No error was found."
                        : "Errors cannot be seen under --sample.");
    }
    for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
        if (found->watched[kind] < found->processes)
            text_append(found->watched[kind] ? &partly : &nowhere, ", ", "%s", heap_error_names[kind]);
    if (nowhere)
        prose_print(report, STYLE_PLAIN, "Not looked for: %s.", nowhere);
    if (partly)
        prose_print(report, STYLE_PLAIN, "Not looked for in some processes, such as forked ones: %s.", partly);
    if (!found->watched[ERROR_OVERFLOW])
        prose_print(report, STYLE_PLAIN,
                    "Red zones need 'memtrackd run --check' and glibc's malloc. Without --check, new and malloc are "
                    "not told apart either.");
    if (found->total && !report->options->has_top)
        prose_suggest(report, "With callers", "errors", "--top 0", NULL);
}

static bool run(struct report *report, struct error *error)
{
    CLEANUP(error_summary_deinit) struct error_summary found = {0};

    if (!report_analyse(report, error) || !error_summary_gather(&found, report->analysis, error))
        return false;
    recording_disconnect(report->recording);
    size_t shown = report_list_length(report, found.rows.count, LINES_PER_ERROR);
    if (report->options->fail_on_error && found.total)
        *VECTOR_ADD(&report->failed_checks) =
            text_format("--fail-on-error: %s heap error%s", count_format(found.total).text, plural(found.total));
    (report->options->format == FORMAT_TEXT ? print_text : print_records)(report, &found, shown);
    return true;
}

const struct command errors_command = {
    .name = "errors",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_FORMAT | OPTIONS_ERRORS,
    .purpose = "double, invalid and mismatched frees, and writes outside blocks",
    .description = "Lists heap errors in the order in which they were found, with repeats folded.\n"
                   "Bad frees are always recorded. Overflow, underflow, write after free and\n"
                   "mismatches of new and malloc need 'memtrackd run --check'.\n",
    .examples = "  memtrack errors run.db\n"
                "  memtrack errors run.db --module libplugin --fail-on-error\n",
    .run = run,
};
