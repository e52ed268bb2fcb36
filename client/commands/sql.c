#include "analysis/reports/site_table.h"
#include "client/commands/commands.h"
#include "client/output/records.h"
#include "client/output/table.h"
#include "store/sql/query.h"

enum { ROWS_ALIGNED_TOGETHER = 1000, HEX_DIGITS_PER_BYTE = 2 };

struct results {
    struct query *query;
    struct records records;
    struct table table;
};

static void results_deinit(struct results *results)
{
    table_deinit(&results->table);
    records_deinit(&results->records);
    query_destroy(results->query);
}

static char *encode_hex(const struct query_value *value)
{
    char *text = memory_allocate(value->size * HEX_DIGITS_PER_BYTE + 1, 1);

    for (size_t index = 0; index < value->size; index++)
        sprintf(text + index * HEX_DIGITS_PER_BYTE, "%02x", (uint8_t)value->bytes[index]);
    return text;
}

/* A JSON object keeps only one of two equal keys, so a second "pid" becomes "pid:2". */
static void add_columns(struct results *results, bool has_row)
{
    CLEANUP(interner_deinit) struct interner names = {0};

    for (size_t column = 0; column < query_column_count(results->query); column++) {
        const char *name = query_column_name(results->query, column);
        AUTO_FREE char *key = text_copy(name);

        for (size_t copy = 2; interner_add_text(&names, key) <= column; copy++) {
            free(key);
            key = text_format("%s:%zu", name, copy);
        }
        enum value_type type = has_row ? query_value(results->query, column).type : VALUE_NULL;
        bool is_number = type == VALUE_INTEGER || type == VALUE_REAL;
        records_add_columns(&results->records, key, NULL);
        table_add_columns(&results->table, is_number ? ALIGN_RIGHT : ALIGN_LEFT, name, NULL);
    }
}

static void put_value(struct results *results, size_t column)
{
    struct query_value value = query_value(results->query, column);
    AUTO_FREE char *hex = value.type == VALUE_BLOB || strlen(value.bytes) < value.size ? encode_hex(&value) : NULL;
    const char *text = hex ? hex : value.bytes;

    if (results->records.report->options->format == FORMAT_TEXT)
        table_put(&results->table, value.type == VALUE_NULL ? "NULL" : text);
    else if (value.type == VALUE_NULL)
        records_put_text(&results->records, NULL);
    else if (value.type == VALUE_INTEGER)
        json_put_encoded(&results->records.json, records_next_key(&results->records), text);
    else if (value.type == VALUE_REAL)
        records_put_real(&results->records, value.real);
    else
        records_put_text(&results->records, text);
}

static bool print_results(struct results *results, struct error *error)
{
    bool text = results->records.report->options->format == FORMAT_TEXT;
    /* Only a person at a terminal gets fewer rows than the statement returns without asking for that. */
    bool is_read_by_person = text && results->records.report->terminal.lines;
    size_t top =
        options_row_limit(results->records.report->options, is_read_by_person ? ROWS_ALIGNED_TOGETHER : SIZE_MAX);
    enum read_result result = query_next(results->query, error);
    size_t rows = 0;

    if (result == READ_FAILED)
        return false;
    add_columns(results, result == READ_ITEM);
    if (text)
        report_print_warnings_aside(results->records.report);
    for (; result == READ_ITEM && !ferror(stdout); result = query_next(results->query, error)) {
        rows++;
        if (rows > top)
            continue;
        for (size_t column = 0; column < query_column_count(results->query); column++)
            put_value(results, column);
        if (text && rows % ROWS_ALIGNED_TOGETHER == 0)
            table_print(&results->table);
    }
    if (result == READ_FAILED)
        return false;
    size_t omitted = rows > top ? rows - top : 0;
    if (text)
        table_print(&results->table);
    else
        records_finish(&results->records, omitted);
    if (text && omitted)
        report_print_omission_aside(omitted);
    return true;
}

/* The daemon fills the table `sites` only when it finishes, so an unfinished recording needs it worked out here. */
static bool refresh_sites(struct recording *recording, struct error *error)
{
    AUTO_FREE uint32_t *ids = memory_allocate(recording->processes.count, sizeof *ids);
    CLEANUP(batch_deinit) struct batch sites = {0};

    VECTOR_EACH (process, &recording->processes)
        ids[process->row.id - 1] = process->row.id;
    return site_table_fill(recording, ids, recording->processes.count, &sites, error) &&
           query_replace_sites(recording, &sites, error);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(results_deinit) struct results results = {.records.report = report};
    const char *sql = options->operands.items[options->operands.count - 1];
    const char *path = options->operands.count > 1 ? options->operands.items[0] : NULL;

    if (!path && !strpbrk(sql, " \t\n("))
        return error_set(error, "'%s' is not a statement; write: memtrack sql [FILE] 'SELECT ...'", sql);
    if (!report_open(report, path, error) ||
        (!report->recording->finished && strcasestr(sql, "sites") && !refresh_sites(report->recording, error)))
        return false;
    results.query = query_create(report->recording, sql, error);
    if (!results.query)
        return false;
    /* The table gets no width, since values that were asked for must not be shortened. */
    results.table.terminal.colour = report->terminal.colour;
    return print_results(&results, error);
}

const struct command sql_command = {
    .name = "sql",
    .operands = "[FILE] 'SELECT ...'",
    .min_operands = 1,
    .max_operands = 2,
    .option_sets = OPTIONS_FORMAT,
    .purpose = "any other question, in SQL, down to single allocations",
    .description = "Runs one read-only SQLite statement; filter with WHERE. The main tables:\n"
                   "  allocations    pid, tid, heap, address, size, stack_id, allocated_ms,\n"
                   "                 freed_ms, process_id, id\n"
                   "  live_blocks    the same, for the blocks that were never freed\n"
                   "  stack_frames   stack_id, depth, module, module_path, function, file, line,\n"
                   "                 inlined, python, offset\n"
                   "  sites, processes, heaps, threads, modules, frames, timeline, marks, warnings\n"
                   "'PRAGMA table_info(NAME)' lists the columns of any table.\n",
    .examples = "  memtrack sql run.db 'SELECT * FROM sites ORDER BY allocs DESC LIMIT 5'\n"
                "  memtrack sql run.db 'SELECT size, count(*) FROM allocations GROUP BY 1' --csv\n"
                "  memtrack sql run.db \"SELECT count(*) FROM allocations WHERE stack_id IN\n"
                "      (SELECT stack_id FROM stack_frames WHERE module LIKE 'libdnnl%')\"\n",
    .run = run,
};
