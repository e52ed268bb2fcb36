#include "client/output/trends.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/prose.h"

enum { POINTS_PER_CHARACTER = 4 };

static bool has_unicode(void)
{
    const char *const names[] = {getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")};

    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (names[index] && *names[index])
            return strcasestr(names[index], "utf-8") || strcasestr(names[index], "utf8");
    return false;
}

void table_put_sparkline(struct table *table, const struct series *series)
{
    uint64_t highest = 0;
    char *line = NULL;

    for (size_t point = 0; point < TREND_POINTS; point++)
        highest = MAX(highest, series->floors[point]);
    for (size_t point = POINTS_PER_CHARACTER / 2; point < TREND_POINTS; point += POINTS_PER_CHARACTER)
        text_append(&line, "", "%s", sparkline_bar(series->floors[point], highest, SPARKLINE_FULL, has_unicode()));
    table_put_owned(table, line);
}

void records_put_series(struct records *records, const struct series *series)
{
    JSON_ARRAY (&records->json, records_next_key(records))
        for (size_t point = 0; point < TREND_POINTS; point++)
            json_put_count(&records->json, NULL, series->floors[point]);
}

void table_put_rate(struct table *table, uint64_t bytes_per_second)
{
    table_put_owned(table, bytes_per_second ? text_format("+%s/s", size_format(bytes_per_second).text) : text_copy(""));
}

void advice_print(const struct report *report, const struct advice_list *list)
{
    VECTOR_EACH (advice, list) {
        if (report_has_several_processes(report))
            prose_print(report, STYLE_STRONG, "Advice for %s: %s", advice->process->title, advice->text);
        else
            prose_print(report, STYLE_STRONG, "Advice: %s", advice->text);
    }
    if (list->count)
        putchar('\n');
}

void advice_write_json(struct json *json, const struct advice_list *list)
{
    JSON_OBJECTS (json, "advice", advice, list) {
        json_put_text(json, "rule", advice->name);
        json_put_signed(json, "pid", advice->process->row.pid);
        json_put_count(json, "process_id", advice->process->row.id);
        json_put_text(json, "text", advice->text);
    }
}
