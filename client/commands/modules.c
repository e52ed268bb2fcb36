#include "analysis/reports/modules.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"

enum { SORT_BY_LOADING = FIGURE_COUNT, SORT_BY_MMAP };
enum { LINES_PER_MODULE = 3 };

static const struct sort_key sort_keys[] = {
    {"allocs", FIGURE_ALLOCS},
    {"bytes", FIGURE_BYTES},
    {"live_blocks", FIGURE_LIVE_BLOCKS},
    {"live_bytes", FIGURE_LIVE_BYTES},
    {"mmap_bytes", SORT_BY_MMAP},
    {"loaded_ms", SORT_BY_LOADING},
    {0},
};

static uint64_t sort_weight(const struct module_use *use, int key)
{
    if (key == SORT_BY_LOADING)
        return 0;
    return key == SORT_BY_MMAP ? use->mmap_bytes : use->figures[key];
}

static int compare_uses(const void *left_pointer, const void *right_pointer, void *context)
{
    const struct module_use *left = left_pointer;
    const struct module_use *right = right_pointer;
    int key = *(int *)context;
    int order = DESCENDING(sort_weight(left, key), sort_weight(right, key));

    order = order ?: ASCENDING(left->loaded_ms, right->loaded_ms);
    return order ?: ASCENDING(left->process, right->process) ?: ASCENDING(left->binary, right->binary);
}

static void put_record(struct records *records, const struct module_use *use)
{
    struct frame opener = analysis_frame(records->report->analysis, use->opener);

    process_put_values(records, use->process);
    records_put_text(records, use->binary->name);
    records_put_text(records, use->binary->path);
    records_put_text(records, use->binary->build_id);
    records_put_count(records, use->loads);
    records_put_count(records, (uint64_t)use->loaded_ms);
    records_put_optional(records, use->unloaded_ms != STORE_UNKNOWN, (uint64_t)use->unloaded_ms);
    records_put_text(records, opener.module);
    records_put_text(records, opener.function);
    records_put_text(records, opener.file);
    records_put_optional(records, opener.line, opener.line);
    records_put_text(records, use->heap);
    records_put_count(records, use->figures[FIGURE_ALLOCS]);
    records_put_count(records, use->figures[FIGURE_BYTES]);
    records_put_count(records, use->figures[FIGURE_LIVE_BLOCKS]);
    records_put_count(records, use->figures[FIGURE_LIVE_BYTES]);
    records_put_optional(records, use->has_mmap, use->mmap_bytes);
    records_put_optional(records, use->stack_id, use->stack_id);
}

static void print_records(struct report *report, struct module_uses *uses, size_t omitted)
{
    CLEANUP(records_deinit) struct records records = {.report = report};

    records_add_columns(&records, PROCESS_KEYS, "module", "module_path", "build_id", "loads", "loaded_ms",
                        "unloaded_ms", "opener_module", "opener_function", "opener_file", "opener_line", "heap",
                        "allocs", "bytes", "live_blocks", "live_bytes", "mmap_bytes", "stack_id", NULL);
    VECTOR_EACH (use, uses)
        put_record(&records, use);
    records_finish(&records, omitted);
}

static char *describe_loading(struct analysis *analysis, const struct module_use *use)
{
    struct frame opener = analysis_frame(analysis, use->opener);
    char *text = use->stack_id ? text_format("opened at %s", duration_format(use->loaded_ms).text)
                               : text_copy("there from the start");

    if (use->opener.node) {
        AUTO_FREE char *place = label_position(analysis, use->opener, true);

        text_append(&text, " by ", "%s", place);
        if (opener.function && opener.module)
            text_append(&text, " in ", "%s", opener.module);
    }
    if (use->loads > 1)
        text_append(&text, "; ", "loaded %s times", count_format(use->loads).text);
    if (use->unloaded_ms != STORE_UNKNOWN)
        text_append(&text, "; ", "closed at %s", duration_format(use->unloaded_ms).text);
    return text;
}

static void put_line(struct table *table, struct analysis *analysis, const struct module_use *use, bool with_pid)
{
    AUTO_FREE char *loading = describe_loading(analysis, use);

    table_put(table, count_format(use->figures[FIGURE_ALLOCS]).text);
    table_put(table, size_format(use->figures[FIGURE_BYTES]).text);
    table_put(table, size_format(use->figures[FIGURE_LIVE_BYTES]).text);
    table_put(table, use->has_mmap ? size_format(use->mmap_bytes).text : "-");
    if (with_pid)
        process_put_cells(table, analysis->recording, use->process);
    table_put(table, use->binary->name);
    table_put_note(table, "%s", use->binary->path);
    table_put_note(table, "%s", loading);
}

static void print_text(struct report *report, struct module_uses *uses, size_t omitted)
{
    bool with_pid = report_has_several_processes(report);
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};

    prose_print_heading(report, "Modules");
    if (!uses->count) {
        prose_print(report, STYLE_PLAIN, "No module was found.");
        return;
    }
    prose_print(report, STYLE_PLAIN, "What each one owns in the heap %s, and the bytes that it mapped.",
                uses->items->heap);
    putchar('\n');
    table_add_columns(&table, ALIGN_RIGHT, "CALLS", "BYTES", "LIVE AT END", "MMAP", NULL);
    if (with_pid)
        process_add_columns(&table, report->recording);
    table_add_columns(&table, ALIGN_LEFT, "MODULE", NULL);
    VECTOR_EACH (use, uses)
        put_line(&table, report->analysis, use, with_pid);
    table_print(&table);
    prose_print_omission(report, omitted, "module");
    putchar('\n');
    bool chosen = report->options->filter.module;
    prose_suggest(report, chosen ? "By site" : "Where in the first one", "hotspots", chosen ? "" : "--module",
                  chosen ? NULL : uses->items->binary->name);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    AUTO_FREE_VECTOR struct module_uses uses = {0};
    int sort_key = 0;

    if (!options_require_grouping(options, BY_MODULE, error) ||
        !options_find_sort(options, sort_keys, &sort_key, error) || !report_analyse(report, error) ||
        !modules_list(report->analysis, &uses, error))
        return false;
    recording_disconnect(report->recording);
    if (uses.count)
        qsort_r(uses.items, uses.count, sizeof *uses.items, compare_uses, &sort_key);
    size_t omitted = uses.count - report_list_length(report, uses.count, LINES_PER_MODULE);
    uses.count -= omitted;
    (options->format == FORMAT_TEXT ? print_text : print_records)(report, &uses, omitted);
    return true;
}

const struct command modules_command = {
    .name = "modules",
    .operands = "[FILE]",
    .max_operands = 1,
    .option_sets = OPTIONS_REPORT,
    .purpose = "each library: when it was loaded, by whom, and what it allocated",
    .description = "Lists each process's program and libraries. A window keeps the modules that\n"
                   "were there during it, and counts the blocks allocated in it.\n"
                   "Sort keys: allocs (the default), bytes, live_blocks, live_bytes, mmap_bytes,\n"
                   "loaded_ms.\n",
    .examples = "  memtrack modules run.db\n"
                "  memtrack modules run.db --module '*blas*'\n"
                "  memtrack modules run.db --sort loaded_ms --csv\n",
    .run = run,
};
