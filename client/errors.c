#include "analysis/misuses.h"
#include "base/text.h"
#include "base/units.h"
#include "client/command.h"
#include "client/gates.h"
#include "client/identity.h"
#include "client/page.h"
#include "client/records.h"
#include "client/stack_text.h"

enum { LINES_PER_ERROR = 4 };

struct findings {
    struct report report;
    struct misuses found;
    size_t omitted;
};

static void findings_deinit(struct findings *findings)
{
    findings->found.rows.count += findings->omitted;
    misuses_deinit(&findings->found);
    report_deinit(&findings->report);
}

static const struct process *process_of(const struct findings *findings, const struct error_row *row)
{
    return &findings->report.recording->processes.items[row->process_id - 1];
}

static void put_stack(struct records *records, uint32_t stack_id)
{
    if (stack_id)
        records_put_stack(records, stack_id);
    else
        records_put_null(records);
}

static void print_records(struct findings *findings)
{
    CLEANUP(records_deinit) struct records records = {.report = &findings->report};
    AUTO_FREE char *kinds = NULL;

    records_add_columns(&records, PROCESS_KEYS, "kind", "count", "ms", "address", "detail", "stack", "allocated_at",
                        "freed_at", NULL);
    VECTOR_EACH (row, &findings->found.rows) {
        identity_put_process(&records, process_of(findings, row));
        records_put_text(&records, heap_error_names[row->kind]);
        records_put_count(&records, row->count);
        records_put_signed(&records, row->ms);
        records_put_count(&records, row->address);
        records_put_text(&records, row->detail);
        put_stack(&records, row->stack_id);
        put_stack(&records, row->allocated_stack_id);
        put_stack(&records, row->freed_stack_id);
    }
    for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
        if (findings->found.watched[kind] < findings->found.processes)
            text_append(&kinds, ", ", "\"%s\"", heap_error_names[kind]);
    AUTO_FREE char *list = text_format("[%s]", kinds ? kinds : "");
    records_add_extra(&records, "unchecked", list);
    records_finish(&records, findings->omitted);
}

static void print_rows(struct findings *findings)
{
    struct report *report = &findings->report;
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    table_add_column(&table, "KIND", ALIGN_LEFT);
    table_add_column(&table, "TIMES", ALIGN_RIGHT);
    identity_add_process_columns(&table, report->recording);
    table_add_column(&table, "THE FIRST TIME", ALIGN_LEFT);
    VECTOR_EACH (row, &findings->found.rows) {
        table_put(&table, heap_error_names[row->kind]);
        table_put(&table, count_format(row->count).text);
        identity_put_process_cells(&table, report->recording, process_of(findings, row));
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
    page_print_omission(report, findings->omitted, "error");
    putchar('\n');
}

static void print_text(struct findings *findings)
{
    struct report *report = &findings->report;
    AUTO_FREE char *nowhere = NULL;
    AUTO_FREE char *partly = NULL;

    page_print_heading(report, "Heap errors");
    if (findings->found.total) {
        page_print(report, STYLE_STRONG, "%s error%s.", count_format(findings->found.total).text,
                   plural(findings->found.total));
        print_rows(findings);
    } else {
        page_print(report, STYLE_STRONG,
                   findings->found.watched[ERROR_DOUBLE_FREE] || !report->recording->estimated
                       ? "No error was found."
                       : "Errors cannot be seen under --sample.");
    }
    for (size_t kind = 0; kind < HEAP_ERRORS; kind++)
        if (findings->found.watched[kind] < findings->found.processes)
            text_append(findings->found.watched[kind] ? &partly : &nowhere, ", ", "%s", heap_error_names[kind]);
    if (nowhere)
        page_print(report, STYLE_PLAIN, "Not looked for: %s.", nowhere);
    if (partly)
        page_print(report, STYLE_PLAIN, "Not looked for in some processes, such as forked ones: %s.", partly);
    if (!findings->found.watched[ERROR_OVERFLOW])
        page_print(report, STYLE_PLAIN,
                   "Red zones need 'memtrackd run --check' and glibc's malloc. Without --check, new and malloc are not "
                   "told apart either.");
    if (findings->found.total && !report->options->has_top)
        page_suggest(report, "With callers", "errors", "--top 0", NULL);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(findings_deinit) struct findings findings = {.report.options = options};
    struct report *report = &findings.report;

    if (!report_analyse(report, error) || !misuses_gather(&findings.found, report->analysis, error))
        return STATUS_FAILED;
    recording_disconnect(report->recording);
    findings.omitted =
        findings.found.rows.count - report_list_length(report, findings.found.rows.count, LINES_PER_ERROR);
    findings.found.rows.count -= findings.omitted;
    if (options->fail_on_error && findings.found.total)
        *VECTOR_ADD(&report->tripped_gates) = text_format(
            "--fail-on-error: %s heap error%s", count_format(findings.found.total).text, plural(findings.found.total));
    (options->format == FORMAT_TEXT ? print_text : print_records)(&findings);
    return gates_conclude(report);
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
