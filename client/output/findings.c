#include "client/output/findings.h"

#include "analysis/findings/wording.h"
#include "client/output/prose.h"

enum { LABEL_WIDTH = 10, LEAST_TEXT_WIDTH = 20, MOST_SHOWN = 5, MOST_IN_FULL = 3, LINES_IN_FULL = 8 };

/* A long text is wrapped, and its further lines are indented past the label. */
static void print_field(const struct terminal *terminal, const char *label, enum style style, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    size_t room = terminal->columns ? MAX(terminal->columns, LABEL_WIDTH + LEAST_TEXT_WIDTH) - LABEL_WIDTH : SIZE_MAX;
    AUTO_FREE char *wrapped = text_wrap(printable, room, false);

    printf("  %-*s", LABEL_WIDTH - 2, label);
    prose_write_wrapped(terminal, style, wrapped, LABEL_WIDTH);
    putchar('\n');
}

static void print_finding(const struct report *report, const struct findings *findings, const struct finding *finding)
{
    CLEANUP(finding_text_deinit) struct finding_text text = finding_text_make(findings, finding, report->analysis);

    putchar('\n');
    prose_print(report, STYLE_STRONG, "%s", text.headline);
    VECTOR_EACH (row, &text.rows)
        print_field(&report->terminal, row->label, row->field == FIELD_SOURCE ? STYLE_STRONG : STYLE_PLAIN, row->text);
}

void findings_print(const struct report *report, const struct findings *findings)
{
    size_t count = MIN(options_row_limit(report->options, MOST_SHOWN), findings->list.count);
    size_t in_full =
        report->options->has_top ? count : MIN(MOST_IN_FULL, MAX(report_screenful(report, LINES_IN_FULL), 1));

    if (findings->verdict)
        prose_print(report, STYLE_STRONG, "%s", findings->verdict);
    for (size_t index = 0; index < MIN(in_full, count); index++)
        print_finding(report, findings, &findings->list.items[index]);
    if (count)
        putchar('\n');
    for (size_t index = in_full; index < count; index++) {
        const struct finding *finding = &findings->list.items[index];
        AUTO_FREE char *headline = finding_describe(finding);
        AUTO_FREE char *line = finding_describe_line(finding);

        const char *holder = finding->kind == FINDING_GARBAGE ? NULL : named_holders_find_path(&finding->holders);

        prose_print(report, STYLE_PLAIN, "%s: %s%s%s.", headline, line ? line : finding->what,
                    holder ? ", held by " : "", holder ? holder : "");
    }
    prose_print_omission(report, findings->list.count - count, "finding");
    if (findings->remainder)
        prose_print(report, STYLE_PLAIN, "%s", findings->remainder);
}

void findings_write_holders(struct json *json, const char *key, const struct named_holders *holders)
{
    JSON_OBJECTS (json, key, holder, holders) {
        json_put_text(json, "path", holder->path);
        json_put_text(json, "type", holder->type);
        json_put_text(json, "kind", holder_kind_names[holder->kind]);
        json_put_count(json, "bytes", holder->bytes);
        json_put_signed(json, "ms", holders->ms);
    }
}

static void write_finding(struct json *json, const struct finding *finding)
{
    const struct process_row *process = &finding->process->row;
    AUTO_FREE char *summary = finding_describe(finding);

    json_put_text(json, "kind", finding_kind_names[finding->kind]);
    json_put_count(json, "bytes", finding->bytes);
    json_put_optional(json, "bytes_per_second", finding_rate(finding), finding_rate(finding));
    json_put_optional(json, "blocks", finding->blocks, finding->blocks);
    json_put_count(json, "pinned_bytes", finding->pinned_bytes);
    json_put_signed(json, "pid", process->pid);
    json_put_count(json, "process_id", process->id);
    json_put_count(json, "processes", finding->processes);
    json_put_text(json, "host", process->host);
    json_put_known(json, "rank", process->rank);
    json_put_text(json, "heap", finding->heap);
    json_put_null(json, "device");
    json_put_text(json, "module", finding->module);
    json_put_text(json, "function", finding->line.function);
    json_put_text(json, "file", finding->line.file);
    json_put_optional(json, "line", finding->line.line, finding->line.line);
    json_put_text(json, "source", finding->source);
    json_put_text(json, "what", finding->what);
    json_put_text(json, "holder", named_holders_find_path(&finding->holders));
    findings_write_holders(json, "holders", &finding->holders);
    json_put_flag(json, "estimated", finding->is_estimate);
    json_put_flag(json, "inferred", finding->is_inferred);
    json_put_optional(json, "from_ms", finding->to_ms, (uint64_t)finding->from_ms);
    json_put_optional(json, "to_ms", finding->to_ms, (uint64_t)finding->to_ms);
    json_put_optional(json, "stack_id", finding->stack_id, finding->stack_id);
    json_put_text(json, "summary", summary);
    json_put_texts(json, "advice", (const char *const *)finding->advice.items, finding->advice.count);
}

void findings_write_json(struct records *records, const struct findings *findings)
{
    struct json *json = &records->extras;
    size_t count = MIN(options_row_limit(records->report->options, SIZE_MAX), findings->list.count);

    JSON_FIRST_OBJECTS (json, "findings", finding, findings->list.items, count)
        write_finding(json, finding);
    findings_write_holders(json, "earlier_holders", &findings->earlier_holders);
    json_put_text(json, "verdict", findings->verdict);
    json_put_flag(json, "too_early", findings->is_too_early);
}
