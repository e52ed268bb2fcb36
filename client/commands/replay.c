#include <inttypes.h>

#include "base/constants.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/command.h"
#include "client/output/identity.h"
#include "client/output/page.h"
#include "client/output/records.h"
#include "client/output/table.h"
#include "replay/player_process.h"

enum { DEFAULT_RUNS = 3, MAX_RUNS = 99, DEFAULT_TIMEOUT_MS = 30000 };
/* A smaller gain over plain glibc is within a replay's error. */
enum { WORTHWHILE_PERCENT = 5, WHOLE_PERCENT = 100 };

static const char *const limits[] = {
    "It writes to every page of every block; the program may have touched fewer.",
    "realloc is played as a free and an allocation, calloc as malloc, and new as malloc.",
    "Calls come back to back: caches are warmer, locks busier, and memory that is returned on a timer stays longer.",
    "Peak RSS leaves out the program's code, stacks, mappings and other heaps, and blocks from before the recording.",
};

struct contest {
    struct report report;
    const struct process *process;
    struct script script;
    struct variants variants; /* plain glibc comes first */
    VECTOR(struct player_result) results;
    char *missing;
    uint64_t runs;
    int64_t timeout_ms;
};

static void contest_deinit(struct contest *contest)
{
    VECTOR_EACH (result, &contest->results)
        player_result_deinit(result);
    VECTOR_FREE(&contest->results);
    variants_deinit(&contest->variants);
    script_deinit(&contest->script);
    free(contest->missing);
    report_deinit(&contest->report);
}

static bool read_options(struct contest *contest, const struct options *options, struct error *error)
{
    if (options->filter.heap && strcmp(options->filter.heap, "malloc") != 0)
        return error_set(error, "--heap: only the heap malloc can be replayed; leave the option out");
    if (options->runs && (!count_parse(options->runs, MAX_RUNS, &contest->runs, error) || !contest->runs))
        return error_set(error, "--runs: '%s' is not a number of runs; give 1 to %d", options->runs, MAX_RUNS);
    if (options->timeout && (!duration_parse(options->timeout, &contest->timeout_ms, error) || !contest->timeout_ms))
        return error_set(error, "--timeout: '%s' is not a time to wait; write one like 90s", options->timeout);
    if (!options->variants.count)
        variants_add_built_in(&contest->variants, &contest->missing);
    else if (!variants_add(&contest->variants, "glibc", error))
        return false;
    VECTOR_EACH (text, &options->variants)
        if (strcmp(*text, "glibc") != 0 && !variants_add(&contest->variants, *text, error))
            return error_prefix(error, "--variant: ");
    return true;
}

static uint64_t calls_of(const struct process *process)
{
    const struct heap_row *heap = process && process->heaps.count ? &process->heaps.items[SCRIPT_HEAP] : NULL;

    return heap ? heap->allocs + heap->frees : 0;
}

static bool prepare(struct contest *contest, struct error *error)
{
    struct report *report = &contest->report;
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    VECTOR_EACH (process, &report->recording->processes)
        if (filter_has_process(&report->analysis->filter, process) && calls_of(process) > calls_of(contest->process))
            contest->process = process;
    if (contest->process && contest->process->row.sample_bytes)
        return error_set(error, "a replay needs every call, and %s has only samples; record again without --sample",
                         report->recording->path);
    if (contest->process && !script_write(&contest->script, report->analysis, contest->process, error))
        return false;
    recording_disconnect(report->recording);
    if (!contest->process || !contest->script.allocs)
        return error_set(error, "there is no call to malloc to replay; widen the filters, or see 'memtrack summary %s'",
                         report->recording->path);
    if (contest->script.peak_bytes > memory)
        return error_set(error, "a replay would fill %s and this machine has %s; narrow it with --to or --module",
                         size_format(contest->script.peak_bytes).text, size_format(memory).text);
    if (report_has_several_processes(report))
        *VECTOR_ADD(&report->warnings) =
            text_format("of several processes, %s made the most calls and is replayed; --pid chooses another",
                        contest->process->title);
    return true;
}

static int compare_counts(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* PyTorch takes half a minute, which would look like a hang. A last call with all runs done clears the line. */
static void show_progress(size_t done, size_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    int width = fprintf(stderr, "\rmemtrack: run %zu of %zu", done + (done < total), total);
    if (done == total)
        fprintf(stderr, "\r%*s\r", width, "");
}

/* The variants take turns, so that a busy spell of the machine does not fall on one. A failure is final. */
static void compete(struct contest *contest, const char *player)
{
    AUTO_FREE uint64_t(*samples)[MEASURES][MAX_RUNS] = memory_allocate(contest->variants.count, sizeof *samples);
    size_t total = contest->runs * contest->variants.count;

    while (contest->results.count < contest->variants.count)
        *VECTOR_ADD(&contest->results) = (struct player_result){0};
    for (size_t turn = 0; turn < contest->runs; turn++) {
        for (size_t index = 0; index < contest->results.count; index++) {
            struct player_result *result = &contest->results.items[index];

            if (result->failure)
                continue;
            show_progress(turn * contest->results.count + index, total);
            player_result_deinit(result);
            *result = player_run(player, &contest->script, &contest->variants.items[index], contest->timeout_ms);
            for (size_t measure = 0; measure < MEASURES; measure++) {
                samples[index][measure][turn] = result->figures[measure];
                qsort(samples[index][measure], turn + 1, sizeof(uint64_t), compare_counts);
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

/* SIZE_MAX if all failed. */
static size_t find_winner(const struct contest *contest, uint64_t (*cost)(const struct player_result *))
{
    const struct player_result *plain = contest->results.items;
    const struct player_result *best = NULL;

    VECTOR_EACH (result, &contest->results)
        if (!result->failure && (!best || cost(result) < cost(best)))
            best = result;
    if (!best)
        return SIZE_MAX;
    if (!plain->failure && cost(best) * WHOLE_PERCENT > cost(plain) * (WHOLE_PERCENT - WORTHWHILE_PERCENT))
        return 0;
    return (size_t)(best - plain);
}

static void put_seconds(struct records *records, const struct player_result *result, enum measure measure)
{
    if (result->failure)
        records_put_null(records);
    else
        records_put_real(records, (double)result->figures[measure] / NS_PER_SECOND);
}

static void print_records(struct contest *contest, size_t shown)
{
    CLEANUP(records_deinit) struct records records = {.report = &contest->report};
    const struct script *script = &contest->script;
    AUTO_FREE char *list = text_copy("");

    records_add_columns(&records, PROCESS_KEYS, "allocator", "settings", "seconds", "touch_seconds", "page_faults",
                        "peak_rss_bytes", "fastest", "smallest", "environment", "failure", "remark", NULL);
    for (size_t index = 0; index < shown; index++) {
        const struct variant *variant = &contest->variants.items[index];
        const struct player_result *result = &contest->results.items[index];
        AUTO_FREE char *settings = variant_describe_settings(variant);
        AUTO_FREE char *prefix = variant_shell_prefix(variant);

        identity_put_process(&records, contest->process);
        records_put_text(&records, variant->allocator);
        records_put_text(&records, settings);
        put_seconds(&records, result, MEASURE_ALLOCATOR_NS);
        put_seconds(&records, result, MEASURE_TOUCH_NS);
        records_put_optional(&records, !result->failure, result->figures[MEASURE_PAGE_FAULTS]);
        records_put_optional(&records, !result->failure, peak_of(result));
        records_put_flag(&records, index == find_winner(contest, time_of));
        records_put_flag(&records, index == find_winner(contest, peak_of));
        records_put_text(&records, prefix);
        records_put_text(&records, result->failure);
        records_put_text(&records, result->remark);
    }
    AUTO_FREE char *played =
        text_format("{\"allocs\": %" PRIu64 ", \"frees\": %" PRIu64 ", \"aligned_allocs\": %" PRIu64
                    ", \"cross_thread_frees\": %" PRIu64 ", \"threads\": %" PRIu64 ", \"peak_bytes\": %" PRIu64 "}",
                    script->allocs, script->frees, script->aligned_allocs, script->cross_thread_frees, script->threads,
                    script->peak_bytes);
    records_add_extra(&records, "played", played);
    for (size_t index = 0; index < ARRAY_LENGTH(limits); index++)
        text_append(&list, ", ", "\"%s\"", limits[index]);
    AUTO_FREE char *array = text_format("[%s]", list);
    records_add_extra(&records, "limits", array);
    records_finish(&records, contest->results.count - shown);
}

static char *name_variant(const struct variant *variant)
{
    AUTO_FREE char *settings = variant_describe_settings(variant);

    return text_format("%s%s%s", variant->allocator, *settings ? " " : "", settings);
}

static struct unit_text format_time(uint64_t nanoseconds)
{
    struct unit_text result;

    snprintf(result.text, sizeof result.text, "%.1f ms", (double)nanoseconds / NS_PER_MS);
    return result;
}

static void print_table(const struct contest *contest, size_t shown)
{
    CLEANUP(table_deinit) struct table table = {.terminal = contest->report.terminal};

    table_add_column(&table, "TIME", ALIGN_RIGHT);
    table_add_column(&table, "IN ALLOCATOR", ALIGN_RIGHT);
    table_add_column(&table, "FAULTS", ALIGN_RIGHT);
    table_add_column(&table, "PEAK RSS", ALIGN_RIGHT);
    table_add_column(&table, "ALLOCATOR", ALIGN_LEFT);
    for (size_t index = 0; index < shown; index++) {
        const struct player_result *result = &contest->results.items[index];
        AUTO_FREE char *name = name_variant(&contest->variants.items[index]);

        table_put(&table, result->failure ? "-" : format_time(time_of(result)).text);
        table_put(&table, result->failure ? "-" : format_time(result->figures[MEASURE_ALLOCATOR_NS]).text);
        table_put(&table, result->failure ? "-" : count_format(result->figures[MEASURE_PAGE_FAULTS]).text);
        table_put(&table, result->failure ? "-" : size_format(peak_of(result)).text);
        table_put(&table, name);
        if (result->failure)
            table_put_note(&table, result->failure);
        if (result->remark)
            table_put_note(&table, result->remark);
    }
    putchar('\n');
    table_print(&table);
    page_print_omission(&contest->report, contest->results.count - shown, "variant");
    page_print(&contest->report, STYLE_FAINT,
               "TIME also counts the first write to each page, which is mostly page faults.");
    putchar('\n');
}

static void print_winner(const struct contest *contest, const char *title,
                         uint64_t (*cost)(const struct player_result *), struct unit_text (*format)(uint64_t))
{
    size_t index = find_winner(contest, cost);
    const struct player_result *plain = contest->results.items;

    if (index == SIZE_MAX)
        return;
    if (!index) {
        page_print(&contest->report, STYLE_STRONG, "%s: glibc as it is; nothing beats it by %d%%.", title,
                   WORTHWHILE_PERCENT);
        return;
    }
    AUTO_FREE char *name = name_variant(&contest->variants.items[index]);
    AUTO_FREE char *prefix = variant_shell_prefix(&contest->variants.items[index]);
    AUTO_FREE char *printable = text_printable(prefix);
    AUTO_FREE char *margin = text_copy(format(cost(&plain[index])).text);
    if (!plain->failure)
        text_append(&margin, " ", "against %s with plain glibc", format(cost(plain)).text);
    page_print(&contest->report, STYLE_STRONG, "%s: %s, %s. Put this before your command:", title, name, margin);
    /* Not wrapped, since it is to be pasted. */
    printf("  %s\n", printable);
}

static void print_text(struct contest *contest, size_t shown)
{
    struct report *report = &contest->report;
    const struct script *script = &contest->script;
    AUTO_FREE char *process = page_describe_process(contest->process);

    page_print_heading(report, "Replay");
    page_print(report, STYLE_STRONG, "%s", process);
    page_print(report, STYLE_PLAIN,
               "Allocations: %s (%s aligned). Frees: %s (%s by another thread). Threads: %s. Live at the peak: %s.",
               count_format(script->allocs).text, count_format(script->aligned_allocs).text,
               count_format(script->frees).text, count_format(script->cross_thread_frees).text,
               count_format(script->threads).text, size_format(script->peak_bytes).text);
    if (contest->runs > 1)
        page_print(report, STYLE_PLAIN, "Each figure is the median of %" PRIu64 " runs.", contest->runs);
    print_table(contest, shown);
    print_winner(contest, "Fastest", time_of, format_time);
    print_winner(contest, "Smallest", peak_of, size_format);
    if (contest->missing)
        page_print(report, STYLE_PLAIN, "Not installed, so not compared: %s.", contest->missing);
    putchar('\n');
    page_print(report, STYLE_PLAIN, "A replay cannot know everything, so confirm the winner with a real run:");
    for (size_t index = 0; index < ARRAY_LENGTH(limits); index++)
        page_print(report, STYLE_FAINT, "- %s", limits[index]);
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(contest_deinit)
    struct contest contest = {.report.options = options, .runs = DEFAULT_RUNS, .timeout_ms = DEFAULT_TIMEOUT_MS};
    AUTO_FREE char *player = NULL;

    if (!read_options(&contest, options, error) || !report_analyse(&contest.report, error) ||
        !(player = player_find_program(error)) || !prepare(&contest, error))
        return STATUS_FAILED;
    compete(&contest, player);
    size_t count = contest.results.count;
    size_t shown = options->top && options->top < count ? options->top : count;
    (options->format == FORMAT_TEXT ? print_text : print_records)(&contest, shown);
    return STATUS_DONE;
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
