#include "client/commands/odd_ranks.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/prose.h"

enum { MAX_SENTENCES = 3 };

static const struct {
    const char *key;
    const char *words;
} figure_names[FIGURE_COUNT] = {
    [FIGURE_ALLOCS] = {"allocs", "calls"},
    [FIGURE_BYTES] = {"bytes", "allocated bytes"},
    [FIGURE_SHORT_LIVED] = {"short_lived", "short-lived blocks"},
    [FIGURE_LIVE_BLOCKS] = {"live_blocks", "live blocks"},
    [FIGURE_LIVE_BYTES] = {"live_bytes", "live bytes"},
    [FIGURE_PEAK_BLOCKS] = {"peak_blocks", "blocks at the peak"},
    [FIGURE_PEAK_BYTES] = {"peak_bytes", "peak bytes"},
    [FIGURE_RATE] = {"bytes_per_second", "growth"},
};

static const char *describe_figure(const struct rank_comparison *ranks)
{
    if (!ranks->only_leaks || ranks->figure == FIGURE_RATE)
        return figure_names[ranks->figure].words;
    return ranks->figure == FIGURE_LIVE_BYTES ? "lost or growing bytes" : "lost or growing blocks";
}

static struct unit_text format_value(enum figure figure, uint64_t value)
{
    return unit_text("%s%s", (figure_is_in_bytes(figure) ? size_format : count_format)(value).text,
                     figure == FIGURE_RATE ? "/s" : "");
}

static void print_odd_rank(const struct report *report, const struct odd_rank *odd)
{
    const struct rank_comparison *ranks = &report->ranks;
    struct unit_text usual = format_value(ranks->figure, odd->usual);
    AUTO_FREE char *others = ranks->count > 2
                                 ? text_format("a median of %s in the other %zu", usual.text, ranks->count - 1)
                                 : text_format("%s in the other", usual.text);
    AUTO_FREE char *name = ranks->of_hosts ? text_format("Host %s", odd->host) : text_format("Rank %d", odd->rank);

    if (!ranks->of_hosts && odd->host && report->recording->has_several_hosts)
        text_append(&name, " on ", "%s", odd->host);
    prose_print(report, STYLE_STRONG, "%s differs in %s of the heap %s: %s, against %s.", name, describe_figure(ranks),
                odd->heap, format_value(ranks->figure, odd->value).text, others);
}

static void suggest_closer_look(struct report *report, const struct odd_rank *odd)
{
    const char *command = report->options->command->name;
    bool of_hosts = report->ranks.of_hosts;
    AUTO_FREE char *value = of_hosts ? text_copy(odd->host) : text_format("%d", odd->rank);

    prose_suggest(report, "Its sites", strcmp(command, "summary") == 0 ? "peak" : command,
                  of_hosts ? "--host" : "--rank", value);
}

void odd_ranks_print(struct report *report)
{
    const struct rank_comparison *ranks = &report->ranks;
    const char *noun = ranks->of_hosts ? "host" : "rank";

    if (ranks->count && !ranks->odd.count)
        prose_print(report, STYLE_PLAIN, "None of the %zu %ss stands out in %s.", ranks->count, noun,
                    describe_figure(ranks));
    for (size_t index = 0; index < ranks->odd.count && index < MAX_SENTENCES; index++)
        print_odd_rank(report, &ranks->odd.items[index]);
    if (ranks->odd.count > MAX_SENTENCES)
        prose_print(report, STYLE_FAINT, "Not shown: %zu smaller difference%s; --json lists all.",
                    ranks->odd.count - MAX_SENTENCES, plural(ranks->odd.count - MAX_SENTENCES));
    if (ranks->odd.count)
        suggest_closer_look(report, ranks->odd.items);
    if (ranks->count)
        putchar('\n');
}

void odd_ranks_write_json(struct records *records)
{
    const struct rank_comparison *ranks = &records->report->ranks;
    struct json *json = &records->extras;

    if (!ranks->count)
        return;
    JSON_OBJECTS (json, "odd_ranks", odd, &ranks->odd) {
        json_put_optional(json, "rank", !ranks->of_hosts, (uint64_t)odd->rank);
        json_put_text(json, "host", odd->host);
        json_put_text(json, "heap", odd->heap);
        json_put_text(json, "figure", figure_names[ranks->figure].key);
        json_put_count(json, "value", odd->value);
        json_put_count(json, "usual", odd->usual);
    }
}
