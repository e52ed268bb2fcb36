#include "client/output/figures.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "client/output/page.h"

enum { POINTS_PER_CHARACTER = 4, LEVELS = 8 };

static bool has_unicode(void)
{
    const char *const names[] = {getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")};

    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (names[index] && *names[index])
            return strcasestr(names[index], "utf-8") || strcasestr(names[index], "utf8");
    return false;
}

char *sparkline_draw(const struct series *series)
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[LEVELS] = {"_", ".", ",", "-", "~", "+", "*", "#"};
    uint64_t highest = 1;
    char *line = NULL;

    for (size_t point = 0; point < TREND_POINTS; point++)
        highest = MAX(highest, series->floors[point]);
    for (size_t point = POINTS_PER_CHARACTER / 2; point < TREND_POINTS; point += POINTS_PER_CHARACTER)
        text_append(&line, "", "%s",
                    (has_unicode()
                         ? blocks
                         : letters)[(size_t)((double)series->floors[point] / (double)highest * (LEVELS - 1) + 0.5)]);
    return line;
}

char *series_encode(const struct series *series)
{
    AUTO_FREE char *list = NULL;

    for (size_t point = 0; point < TREND_POINTS; point++)
        text_append(&list, ", ", "%" PRIu64, series->floors[point]);
    return text_format("[%s]", list);
}

char *rate_describe(uint64_t bytes_per_second)
{
    return bytes_per_second ? text_format("+%s/s", size_format(bytes_per_second).text) : text_copy("");
}

void advice_print(const struct report *report, const struct advice_list *list)
{
    VECTOR_EACH (advice, list) {
        if (report_has_several_processes(report))
            page_print(report, STYLE_STRONG, "Advice for %s: %s", advice->process->title, advice->text);
        else
            page_print(report, STYLE_STRONG, "Advice: %s", advice->text);
    }
    if (list->count)
        putchar('\n');
}

void advice_add_extra(struct records *records, const struct advice_list *list)
{
    AUTO_FREE char *items = text_copy("");

    VECTOR_EACH (advice, list) {
        AUTO_FREE char *text = records_encode_json(advice->text);

        text_append(&items, ", ", "{\"rule\": \"%s\", \"pid\": %d, \"process_id\": %u, \"text\": %s}", advice->name,
                    advice->process->row.pid, advice->process->row.id, text);
    }
    AUTO_FREE char *encoded = text_format("[%s]", items);
    records_add_extra(records, "advice", encoded);
}
