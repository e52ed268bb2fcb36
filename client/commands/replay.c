#include <inttypes.h>

#include "base/constants.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"
#include "replay/player_process.h"

enum { DEFAULT_RUNS = 3, MAX_RUNS = 99, DEFAULT_TIMEOUT_MS = 30000 };
/* A smaller gain over plain glibc is within a replay's error. */
enum { WORTHWHILE_PERCENT = 5 };

static const char *const limits[] = {
    "It writes to every page of every block; the program may have touched fewer.",
    "realloc is played as a free and an allocation, calloc as malloc, and new as malloc.",
    "Calls come back to back: caches are warmer, locks busier, and memory that is returned on a timer stays longer.",
    "Peak RSS leaves out the program's code, stacks, mappings and other heaps, and blocks from before the recording.",
};

struct comparison {
    struct report *report;
    const struct process *process;
    struct script script;
    struct variants variants; /* plain glibc comes first */
    VECTOR(struct player_result) results;
    char *missing;
    uint64_t runs;
    int64_t timeout_ms;
};

static void comparison_deinit(struct comparison *comparison)
{
    VECTOR_EACH (result, &comparison->results)
        player_result_deinit(result);
    VECTOR_FREE(&comparison->results);
    variants_deinit(&comparison->variants);
    script_deinit(&comparison->script);
    free(comparison->missing);
}

static bool read_options(struct comparison *comparison, const struct options *options, struct error *error)
{
    if (options->filter.heap && strcmp(options->filter.heap, HEAP_NAME_MALLOC) != 0)
        return error_set(error, "--heap: only the heap malloc can be replayed; leave the option out");
    if (options->runs && (!count_parse(options->runs, MAX_RUNS, &comparison->runs, error) || !comparison->runs))
        return error_set(error, "--runs: '%s' is not a number of runs; give 1 to %d", options->runs, MAX_RUNS);
    if (options->timeout &&
        (!duration_parse(options->timeout, &comparison->timeout_ms, error) || !comparison->timeout_ms))
        return error_set(error, "--timeout: '%s' is not a time to wait; write one like 90s", options->timeout);
    if (!options->variants.count)
        variants_add_built_in(&comparison->variants, &comparison->missing);
    else if (!variants_add(&comparison->variants, "glibc", error))
        return false;
    VECTOR_EACH (text, &options->variants)
        if (strcmp(*text, "glibc") != 0 && !variants_add(&comparison->variants, *text, error))
            return error_prefix(error, "--variant: ");
    return true;
}

static uint64_t calls_of(const struct process *process)
{
    const struct heap_row *heap = process && process->heaps.count ? &process->heaps.items[HEAP_MALLOC] : NULL;

    return heap ? heap->allocs + heap->frees : 0;
}

static bool prepare(struct comparison *comparison, struct error *error)
{
    struct report *report = comparison->report;
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    VECTOR_EACH (process, &report->recording->processes)
        if (filter_has_process(&report->analysis->filter, process) && calls_of(process) > calls_of(comparison->process))
            comparison->process = process;
    if (comparison->process && comparison->process->row.sample_bytes)
        return error_set(error, "a replay needs every call, and %s has only samples; record again without --sample",
                         report->recording->path);
    if (comparison->process && !script_write(&comparison->script, report->analysis, comparison->process, error))
        return false;
    recording_disconnect(report->recording);
    if (!comparison->process || !comparison->script.allocs)
        return error_set(error, "there is no call to malloc to replay; widen the filters, or see 'memtrack summary %s'",
                         report->recording->path);
    if (comparison->script.peak_bytes > memory)
        return error_set(error, "a replay would fill %s and this machine has %s; narrow it with --to or --module",
                         size_format(comparison->script.peak_bytes).text, size_format(memory).text);
    if (report_has_several_processes(report))
        *VECTOR_ADD(&report->warnings) =
            text_format("of several processes, %s made the most calls and is replayed; --pid chooses another",
                        comparison->process->title);
    return true;
}

/* Replaying PyTorch takes half a minute, which would look like a hang. A call with all runs done clears the line. */
static void show_progress(size_t done, size_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    int width = fprintf(stderr, "\rmemtrack: run %zu of %zu", MIN(done + 1, total), total);
    if (done == total)
        fprintf(stderr, "\r%*s\r", width, "");
}

/* Runs every variant, and keeps the median of each figure. The variants take turns, so that a busy spell of the machine
 * does not fall on just one. A variant that fails is not run again. */
static void run_variants(struct comparison *comparison, const char *player)
{
    AUTO_FREE uint64_t(*samples)[MEASURES][MAX_RUNS] = memory_allocate(comparison->variants.count, sizeof *samples);
    size_t total = comparison->runs * comparison->variants.count;

    while (comparison->results.count < comparison->variants.count)
        VECTOR_ADD(&comparison->results);
    for (size_t turn = 0; turn < comparison->runs; turn++) {
        for (size_t index = 0; index < comparison->results.count; index++) {
            struct player_result *result = &comparison->results.items[index];

            if (result->failure)
                continue;
            show_progress(turn * comparison->results.count + index, total);
            player_result_deinit(result);
            *result =
                player_run(player, &comparison->script, &comparison->variants.items[index], comparison->timeout_ms);
            for (size_t measure = 0; measure < MEASURES; measure++) {
                samples[index][measure][turn] = result->figures[measure];
                qsort_r(samples[index][measure], turn + 1, sizeof(uint64_t), sort_compare_fields,
                        &(struct sort_field){0, SORT_ASCENDING});
                result->figures[measure] = samples[index][measure][turn / 2];
            }
        }
    }
    show_progress(total, total);
}

/* An allocator that returns pages early makes the program fault them in again, so that time counts too. */
static uint64_t time_of(const struct player_result *result)
{
    return result->figures[MEASURE_ALLOCATOR_NS] + result->figures[MEASURE_TOUCH_NS];
}

static uint64_t peak_of(const struct player_result *result)
{
    return result->figures[MEASURE_PEAK_RSS];
}

/* Returns the index of the cheapest variant: 0, for plain glibc, if the gain is small, and SIZE_MAX if all failed. */
static size_t find_winner(const struct comparison *comparison, uint64_t (*cost)(const struct player_result *))
{
    const struct player_result *plain = comparison->results.items;
    const struct player_result *best = NULL;

    VECTOR_EACH (result, &comparison->results)
        if (!result->failure && (!best || cost(result) < cost(best)))
            best = result;
    if (!best)
        return SIZE_MAX;
    if (!plain->failure && cost(best) * PERCENT > cost(plain) * (PERCENT - WORTHWHILE_PERCENT))
        return 0;
    return (size_t)(best - plain);
}

static void put_seconds(struct records *records, const struct player_result *result, enum measure measure)
{
    if (result->failure)
        records_put_text(records, NULL);
    else
        records_put_real(records, (double)result->figures[measure] / NS_PER_SECOND);
}

static void print_records(struct comparison *comparison, size_t shown)
{
    CLEANUP(records_deinit) struct records records = {.report = comparison->report};
    const struct script *script = &comparison->script;

    records_add_columns(&records, PROCESS_KEYS, "allocator", "settings", "seconds", "touch_seconds", "page_faults",
                        "peak_rss_bytes", "fastest", "smallest", "environment", "failure", "remark", NULL);
    for (size_t index = 0; index < shown; index++) {
        const struct variant *variant = &comparison->variants.items[index];
        const struct player_result *result = &comparison->results.items[index];
        AUTO_FREE char *settings = variant_describe_settings(variant);
        AUTO_FREE char *prefix = variant_shell_prefix(variant);

        process_put_values(&records, comparison->process);
        records_put_text(&records, variant->allocator);
        records_put_text(&records, settings);
        put_seconds(&records, result, MEASURE_ALLOCATOR_NS);
        put_seconds(&records, result, MEASURE_TOUCH_NS);
        records_put_optional(&records, !result->failure, result->figures[MEASURE_PAGE_FAULTS]);
        records_put_optional(&records, !result->failure, peak_of(result));
        records_put_flag(&records, index == find_winner(comparison, time_of));
        records_put_flag(&records, index == find_winner(comparison, peak_of));
        records_put_text(&records, prefix);
        records_put_text(&records, result->failure);
        records_put_text(&records, result->remark);
    }
    JSON_OBJECT (&records.extras, "played") {
        json_put_count(&records.extras, "allocs", script->allocs);
        json_put_count(&records.extras, "frees", script->frees);
        json_put_count(&records.extras, "aligned_allocs", script->aligned_allocs);
        json_put_count(&records.extras, "cross_thread_frees", script->cross_thread_frees);
        json_put_count(&records.extras, "threads", script->threads);
        json_put_count(&records.extras, "peak_bytes", script->peak_bytes);
    }
    json_put_texts(&records.extras, "limits", limits, ARRAY_LENGTH(limits));
    records_finish(&records, comparison->results.count - shown);
}

static char *name_variant(const struct variant *variant)
{
    AUTO_FREE char *settings = variant_describe_settings(variant);

    return text_format("%s%s%s", variant->allocator, *settings ? " " : "", settings);
}

static struct unit_text format_time(uint64_t nanoseconds)
{
    return unit_text("%.1f ms", (double)nanoseconds / NS_PER_MS);
}

static void print_table(const struct comparison *comparison, size_t shown)
{
    CLEANUP(table_deinit) struct table table = {.terminal = comparison->report->terminal};

    table_add_columns(&table, ALIGN_RIGHT, "TIME", "IN ALLOCATOR", "FAULTS", "PEAK RSS", NULL);
    table_add_columns(&table, ALIGN_LEFT, "ALLOCATOR", NULL);
    for (size_t index = 0; index < shown; index++) {
        const struct player_result *result = &comparison->results.items[index];

        table_put(&table, result->failure ? "-" : format_time(time_of(result)).text);
        table_put(&table, result->failure ? "-" : format_time(result->figures[MEASURE_ALLOCATOR_NS]).text);
        table_put(&table, result->failure ? "-" : count_format(result->figures[MEASURE_PAGE_FAULTS]).text);
        table_put(&table, result->failure ? "-" : size_format(peak_of(result)).text);
        table_put_owned(&table, name_variant(&comparison->variants.items[index]));
        if (result->failure)
            table_put_note(&table, "%s", result->failure);
        if (result->remark)
            table_put_note(&table, "%s", result->remark);
    }
    putchar('\n');
    table_print(&table);
    prose_print_omission(comparison->report, comparison->results.count - shown, "variant");
    prose_print(comparison->report, STYLE_FAINT,
                "TIME also counts the first write to each page, which is mostly page faults.");
    putchar('\n');
}

static void print_winner(const struct comparison *comparison, const char *title,
                         uint64_t (*cost)(const struct player_result *), struct unit_text (*format)(uint64_t))
{
    size_t index = find_winner(comparison, cost);
    const struct player_result *plain = comparison->results.items;

    if (index == SIZE_MAX)
        return;
    if (!index) {
        prose_print(comparison->report, STYLE_STRONG, "%s: glibc as it is; nothing beats it by %d%%.", title,
                    WORTHWHILE_PERCENT);
        return;
    }
    AUTO_FREE char *name = name_variant(&comparison->variants.items[index]);
    AUTO_FREE char *prefix = variant_shell_prefix(&comparison->variants.items[index]);
    AUTO_FREE char *margin = text_copy(format(cost(&plain[index])).text);
    if (!plain->failure)
        text_append(&margin, " ", "against %s with plain glibc", format(cost(plain)).text);
    prose_print(comparison->report, STYLE_STRONG, "%s: %s, %s. Put this before your command:", title, name, margin);
    /* This line is not wrapped, so that it can be pasted. */
    terminal_print_line(stdout, "  %s", prefix);
}

static void print_text(struct comparison *comparison, size_t shown)
{
    struct report *report = comparison->report;
    const struct script *script = &comparison->script;
    AUTO_FREE char *process = label_process(comparison->process);

    prose_print_heading(report, "Replay");
    prose_print(report, STYLE_STRONG, "%s", process);
    prose_print(report, STYLE_PLAIN,
                "Allocations: %s (%s aligned). Frees: %s (%s by another thread). Threads: %s. Live at the peak: %s.",
                count_format(script->allocs).text, count_format(script->aligned_allocs).text,
                count_format(script->frees).text, count_format(script->cross_thread_frees).text,
                count_format(script->threads).text, size_format(script->peak_bytes).text);
    if (comparison->runs > 1)
        prose_print(report, STYLE_PLAIN, "Each figure is the median of %" PRIu64 " runs.", comparison->runs);
    print_table(comparison, shown);
    print_winner(comparison, "Fastest", time_of, format_time);
    print_winner(comparison, "Smallest", peak_of, size_format);
    if (comparison->missing)
        prose_print(report, STYLE_PLAIN, "Not installed, so not compared: %s.", comparison->missing);
    putchar('\n');
    prose_print(report, STYLE_PLAIN, "A replay cannot know everything, so confirm the winner with a real run:");
    for (size_t index = 0; index < ARRAY_LENGTH(limits); index++)
        prose_print(report, STYLE_FAINT, "- %s", limits[index]);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(comparison_deinit)
    struct comparison comparison = {.report = report, .runs = DEFAULT_RUNS, .timeout_ms = DEFAULT_TIMEOUT_MS};

    if (!read_options(&comparison, options, error) || !report_analyse(report, error))
        return false;
    AUTO_FREE char *player = player_find_program(error);
    if (!player || !prepare(&comparison, error))
        return false;
    run_variants(&comparison, player);
    size_t count = comparison.results.count;
    size_t shown = MIN(options_row_limit(options, SIZE_MAX), count);
    (options->format == FORMAT_TEXT ? print_text : print_records)(&comparison, shown);
    return true;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_FORMAT | OPTIONS_REPLAY,
    .purpose = "which allocator and settings would suit this program",
    .description = "Plays one process's calls to malloc against glibc and each installed allocator,\n"
                   "and compares time, page faults and peak RSS. Without --pid it takes the process\n"
                   "with the most calls.\n",
    .examples = "  memtrack replay run.db\n"
                "  memtrack replay run.db --variant MALLOC_ARENA_MAX=2 --variant jemalloc\n",
    .run = run,
};
