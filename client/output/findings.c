#include "client/output/findings.h"

#include <sys/param.h>

#include "analysis/findings/wording.h"
#include "base/text.h"
#include "base/units.h"
#include "client/output/page.h"

enum { LABEL_WIDTH = 10, LEAST_TEXT_WIDTH = 20, MOST_SHOWN = 5, MOST_IN_FULL = 3, LINES_IN_FULL = 7 };

/* Wraps at spaces, and goes on beneath the start of the text. */
static void print_field(const struct terminal *terminal, const char *label, enum style style, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    size_t room = terminal->columns ? MAX(terminal->columns, LABEL_WIDTH + LEAST_TEXT_WIDTH) - LABEL_WIDTH : SIZE_MAX;
    size_t used = 0;

    printf("  %-*s", LABEL_WIDTH - 2, label);
    for (char *rest = printable, *word; (word = strsep(&rest, " "));) {
        size_t width = text_width(word);

        if (used && used + 1 + width > room) {
            printf("\n%*s", LABEL_WIDTH, "");
            used = 0;
        } else if (used) {
            putchar(' ');
            used++;
        }
        page_write(terminal, style, word);
        used += width;
    }
    putchar('\n');
}

static void print_finding(const struct report *report, const struct findings *findings, const struct finding *finding)
{
    CLEANUP(finding_text_deinit) struct finding_text text = finding_text_make(findings, finding, report->analysis);

    putchar('\n');
    page_print(report, STYLE_STRONG, "%s", text.headline);
    VECTOR_EACH (row, &text.rows)
        print_field(&report->terminal, row->label, row->field == FIELD_SOURCE ? STYLE_STRONG : STYLE_PLAIN, row->text);
}

static size_t count_shown(const struct report *report, const struct findings *findings, size_t by_default)
{
    const struct options *options = report->options;

    return MIN(!options->has_top ? by_default : options->top ? options->top : SIZE_MAX, findings->list.count);
}

void findings_print(const struct report *report, const struct findings *findings)
{
    size_t count = count_shown(report, findings, MOST_SHOWN);
    size_t in_full =
        report->options->has_top ? count : MIN(MOST_IN_FULL, MAX(report_screenful(report, LINES_IN_FULL), 1));

    if (findings->verdict)
        page_print(report, STYLE_STRONG, "%s", findings->verdict);
    for (size_t index = 0; index < MIN(in_full, count); index++)
        print_finding(report, findings, &findings->list.items[index]);
    if (count)
        putchar('\n');
    for (size_t index = in_full; index < count; index++) {
        const struct finding *finding = &findings->list.items[index];
        AUTO_FREE char *headline = finding_describe(finding);
        AUTO_FREE char *line = finding_describe_line(finding);

        page_print(report, STYLE_PLAIN, "%s: %s.", headline, line ? line : finding->what);
    }
    page_print_omission(report, findings->list.count - count, "finding");
    if (findings->remainder)
        page_print(report, STYLE_PLAIN, "%s", findings->remainder);
}

static void put_text(char **members, const char *key, const char *text)
{
    AUTO_FREE char *encoded = records_encode_json(text);

    text_append(members, ", ", "\"%s\": %s", key, encoded);
}

static void put_number(char **members, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        text_append(members, ", ", "\"%s\": %llu", key, (unsigned long long)number);
    else
        put_text(members, key, NULL);
}

static void put_flag(char **members, const char *key, bool flag)
{
    text_append(members, ", ", "\"%s\": %s", key, flag ? "true" : "false");
}

static char *encode_finding(const struct finding *finding)
{
    const struct process_row *process = &finding->process->row;
    AUTO_FREE char *summary = finding_describe(finding);
    AUTO_FREE char *advice = NULL;
    char *members = NULL;

    put_text(&members, "kind", finding_kind_names[finding->kind]);
    put_number(&members, "bytes", true, finding->bytes);
    put_number(&members, "bytes_per_second", finding_rate(finding), finding_rate(finding));
    put_number(&members, "blocks", finding->blocks, finding->blocks);
    put_number(&members, "pinned_bytes", true, finding->pinned_bytes);
    put_number(&members, "pid", true, (uint64_t)process->pid);
    put_number(&members, "process_id", true, process->id);
    put_number(&members, "processes", true, finding->processes);
    put_text(&members, "host", process->host);
    put_number(&members, "rank", process->rank != STORE_UNKNOWN, (uint64_t)process->rank);
    put_text(&members, "heap", finding->heap);
    put_text(&members, "device", NULL);
    put_text(&members, "module", finding->module);
    put_text(&members, "function", finding->line.function);
    put_text(&members, "file", finding->line.file);
    put_number(&members, "line", finding->line.line, finding->line.line);
    put_text(&members, "source", finding->source);
    put_text(&members, "what", finding->what);
    put_text(&members, "holder", NULL);
    put_flag(&members, "estimated", finding->is_estimate);
    put_flag(&members, "inferred", finding->is_inferred);
    put_number(&members, "from_ms", finding->to_ms, (uint64_t)finding->from_ms);
    put_number(&members, "to_ms", finding->to_ms, (uint64_t)finding->to_ms);
    put_number(&members, "stack_id", finding->stack_id, finding->stack_id);
    put_text(&members, "summary", summary);
    VECTOR_EACH (sentence, &finding->advice) {
        AUTO_FREE char *encoded = records_encode_json(*sentence);

        text_append(&advice, ", ", "%s", encoded);
    }
    text_append(&members, ", ", "\"advice\": [%s]", advice ? advice : "");
    return members;
}

void findings_add_extra(struct records *records, const struct findings *findings)
{
    AUTO_FREE char *items = text_copy("");
    AUTO_FREE char *verdict = records_encode_json(findings->verdict);

    for (size_t index = 0; index < count_shown(records->report, findings, SIZE_MAX); index++) {
        AUTO_FREE char *members = encode_finding(&findings->list.items[index]);

        text_append(&items, ", ", "{%s}", members);
    }
    AUTO_FREE char *list = text_format("[%s]", items);
    records_add_extra(records, "findings", list);
    records_add_extra(records, "verdict", verdict);
    records_add_extra(records, "too_early", findings->is_too_early ? "true" : "false");
}
