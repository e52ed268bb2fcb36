#include <inttypes.h>

#include "base/constants.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/ranking.h"
#include "client/output/prose.h"

enum { TAIL_SHARE = 10, CLASSES_PER_UNIT = 10 }; /* the usual sizes leave out a tenth of the calls at each end */

/* The last size class of each band in a heap's line of sizes: 64 B, 1 KiB, 64 KiB and 1 MiB. */
static const unsigned band_ends[] = {6, 10, 16, 20};

static uint64_t class_limit(unsigned size_class)
{
    return size_class < SIZE_CLASSES - 1 ? (uint64_t)1 << size_class : UINT64_MAX;
}

/* Only calls to malloc are timed, and the time is not known for a window or under --sample. */
static bool is_timed(const struct analysis *analysis, const struct heap_total *total)
{
    return !analysis->filter.windowed && !analysis->recording->estimated && strcmp(total->heap, HEAP_NAME_MALLOC) == 0;
}

static void put_sizes(struct records *records, const uint64_t sizes[SIZE_CLASSES])
{
    struct json *json = &records->json;
    AUTO_FREE char *list = NULL;

    if (!records_are_json(records)) {
        for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++)
            if (sizes[size_class])
                text_append(&list, " ", "%" PRIu64 ":%" PRIu64, class_limit(size_class), sizes[size_class]);
        records_put_text(records, list);
        return;
    }
    JSON_ARRAY (json, records_next_key(records)) {
        for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++) {
            if (!sizes[size_class])
                continue;
            JSON_OBJECT (json, NULL) {
                json_put_count(json, "max_bytes", class_limit(size_class));
                json_put_count(json, "allocs", sizes[size_class]);
            }
        }
    }
}

static void put_values(struct records *records, const struct groups *groups, const struct group *row)
{
    uint64_t sizes[SIZE_CLASSES];

    groups_count_sizes(groups, row, sizes);
    records_put_count(records, row->figures[FIGURE_ALLOCS]);
    records_put_count(records, row->figures[FIGURE_BYTES]);
    records_put_count(records, row->figures[FIGURE_SHORT_LIVED]);
    put_sizes(records, sizes);
    records_put_optional(records, is_timed(groups->analysis, &groups->totals.items[row->total]),
                         row->figures[FIGURE_NANOSECONDS]);
}

static void append_size(char **text, const char *separator, unsigned size_class)
{
    static const char *const units[] = {"", "K", "M", "G", "T", "P", "E"};

    text_append(text, separator, "%u%s", 1U << size_class % CLASSES_PER_UNIT, units[size_class / CLASSES_PER_UNIT]);
}

static void print_total(const struct report *report, const struct heap_total *total)
{
    uint64_t allocs = total->figures[FIGURE_ALLOCS];
    uint64_t left = allocs;
    AUTO_FREE char *bands = NULL;
    unsigned size_class = 0;

    for (size_t band = 0; band < ARRAY_LENGTH(band_ends); band++) {
        uint64_t count = 0;

        while (size_class <= band_ends[band])
            count += total->sizes[size_class++];
        if (count) {
            text_append(&bands, ", ", "%s up to", share_format(count, allocs).text);
            append_size(&bands, " ", band_ends[band]);
        }
        left -= count;
    }
    if (left || !bands) {
        text_append(&bands, ", ", "%s over", share_format(left, allocs).text);
        append_size(&bands, " ", size_class - 1);
    }
    prose_print(report, STYLE_STRONG, "%s: %s call%s for %s, %s short-lived (freed within %d ms)", total->heap,
                count_format(allocs).text, plural(allocs), size_format(total->figures[FIGURE_BYTES]).text,
                share_format(total->figures[FIGURE_SHORT_LIVED], allocs).text, SHORT_LIVED_MS);
    prose_print(report, STYLE_PLAIN, "Sizes: %s", bands);
    if (is_timed(report->analysis, total) && total->figures[FIGURE_NANOSECONDS] >= NS_PER_MS)
        prose_print(report, STYLE_PLAIN, "Time in malloc and free: about %s",
                    duration_format((int64_t)(total->figures[FIGURE_NANOSECONDS] / NS_PER_MS)).text);
}

static char *describe_usual_sizes(const struct groups *groups, const struct group *row)
{
    uint64_t tail = row->figures[FIGURE_ALLOCS] / TAIL_SHARE;
    uint64_t sizes[SIZE_CLASSES];
    unsigned low = 0;
    unsigned high = SIZE_CLASSES - 1;
    char *text = NULL;

    groups_count_sizes(groups, row, sizes);
    for (uint64_t below = sizes[low]; below <= tail && low < high;)
        below += sizes[++low];
    for (uint64_t above = sizes[high]; above <= tail && high > low;)
        above += sizes[--high];
    if (low)
        append_size(&text, "", low - 1);
    else
        text = text_copy("0");
    append_size(&text, "-", high);
    return text;
}

static void put_cells(struct table *table, const struct groups *groups, const struct group *row)
{
    int64_t ms = (int64_t)(row->figures[FIGURE_NANOSECONDS] / NS_PER_MS);

    table_put(table, count_format(row->figures[FIGURE_ALLOCS]).text);
    table_put(table, size_format(row->figures[FIGURE_BYTES]).text);
    ranking_put_share(table, groups, row);
    table_put(table, share_format(row->figures[FIGURE_SHORT_LIVED], row->figures[FIGURE_ALLOCS]).text);
    table_put_owned(table, describe_usual_sizes(groups, row));
    if (is_timed(groups->analysis, &groups->totals.items[row->total]))
        table_put(table, ms ? duration_format(ms).text : "<1 ms");
    else
        table_put(table, "");
}

static const struct ranking hotspots = {
    .title = "Allocation calls",
    .query = {.about = ALL_BLOCKS, .with_sizes = true},
    .sort_keys =
        (const struct sort_key[]){
            {"allocs", FIGURE_ALLOCS},
            {"calls", FIGURE_ALLOCS},
            {"bytes", FIGURE_BYTES},
            {"short_lived", FIGURE_SHORT_LIVED},
            {"allocator_ns", FIGURE_NANOSECONDS},
            {"time", FIGURE_NANOSECONDS},
            {0},
        },
    .nothing = "No allocation was found.",
    .keys = {"allocs", "bytes", "short_lived", "sizes", "allocator_ns"},
    .put_values = put_values,
    .print_total = print_total,
    .titles = {"CALLS", "BYTES", "SHARE", "SHORT", "SIZES", "TIME"},
    .put_cells = put_cells,
};

static bool run(struct report *report, struct error *error)
{
    return ranking_run(&hotspots, report, error);
}

const struct command hotspots_command = {
    .name = "hotspots",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT | OPTIONS_FAIL_ON,
    .purpose = "who calls the allocator most, and where",
    .description = "Ranks the code that allocates. SHARE is a row's part of its heap, by the sort\n"
                   "key. SHORT is the part of its blocks freed within 10 ms, and SIZES the range\n"
                   "in bytes that holds at least 80% of them. A window counts the blocks allocated\n"
                   "in it. TIME, in malloc and free, is estimated from one call in 64.\n"
                   "Sort keys: allocs (the default), bytes, short_lived, time.\n",
    .examples = "  memtrack hotspots run.db --by module\n"
                "  memtrack hotspots run.db --module 'libdnnl*' --from 10s\n"
                "  memtrack hotspots run.db --under '*convolution*' --sort bytes --by stack\n",
    .run = run,
};
