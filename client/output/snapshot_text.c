#include "client/output/snapshot_text.h"

#include "base/text.h"
#include "base/units.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"

enum {
    MINOR_SHARE = 100, /* without --top, a row with less than 1/100 of all the rows is left out */
    FEWEST_ROWS = 3,
    INNER_ROWS = 5,
    LONGEST_SHARED_PATH = 48,
    NOTED_PROCESSES = 3,
    COMMAND_WIDTH = 60,
    INDENT = 2,
    GAP = 2,
    LEAST_CONTENTS_WIDTH = 24,
    LEAST_LABEL_WIDTH = 12,
};

static const char *const occasions[SNAPSHOT_REASONS] = {
    [SNAPSHOT_REQUESTED] = "on request",          [SNAPSHOT_GROWTH] = "while its memory grew",
    [SNAPSHOT_TEARDOWN] = "as the program ended", [SNAPSHOT_DETACH] = "at the detach",
    [SNAPSHOT_LIMIT] = "near its memory limit",
};

void snapshot_text_print_subject(const struct report *report, const struct snapshot_set *set)
{
    const struct snapshot_pair *pair = set->items;
    AUTO_FREE char *printable = text_printable(pair->process->row.command);
    AUTO_FREE char *command = text_elide(printable, COMMAND_WIDTH);

    if (set->count > 1)
        prose_print(report, STYLE_PLAIN, "In %zu processes, each with the pages that it shares; --pid shows one.",
                    set->count);
    else
        prose_print(report, STYLE_PLAIN, "In %s: %s", pair->process->title, command);
    if (set->count > 1 || pair->process->row.origin == STARTED_BY_SNAPSHOT)
        return;
    if (set->is_change)
        prose_print(report, STYLE_PLAIN, "From the snapshot at %s to the one at %s.",
                    duration_format(pair->earlier.row.ms).text, duration_format(pair->later.row.ms).text);
    else
        prose_print(report, STYLE_PLAIN, "The snapshot was taken at %s, %s.", duration_format(pair->later.row.ms).text,
                    occasions[pair->later.row.reason]);
}

static char *format_figure(struct before_after figure, bool is_change, struct unit_text (*format)(uint64_t))
{
    const char *sign = change_of(figure) < 0 ? "-" : "+";

    return text_format("%s%s", is_change && change_of(figure) ? sign : "", format(change_size(figure)).text);
}

/* Whether a row fits a report that has no --top: the first few always do, and then those that matter. */
static bool deserves_row(const struct report *report, size_t index, struct before_after bytes, uint64_t total)
{
    return report->options->has_top || index < FEWEST_ROWS || change_size(bytes) >= total / MINOR_SHARE;
}

struct holder_table {
    const struct report *report;
    const struct snapshot_set *set;
    struct table table;
    size_t label_width; /* 0 for no limit */
    size_t contents_width;
    size_t long_labels; /* how many rows take a second line */
};

static void holder_table_deinit(struct holder_table *printing)
{
    table_deinit(&printing->table);
}

/* The path of shared memory names its holders. If that is long, they get a line each, so the table stays narrow. */
static bool needs_sharing_lines(const struct holder_row *holder)
{
    return holder->shared_by.count && strlen(holder->path) > LONGEST_SHARED_PATH;
}

static void put_sharing(struct table *table, const struct holder_row *holder)
{
    const char *last = holder->shared_by.items[holder->shared_by.count - 1];
    size_t length = strlen(holder->path);
    bool has_others = strcmp(holder->path + length - MIN(strlen(last), length), last) != 0;

    VECTOR_EACH (path, &holder->shared_by)
        table_put_note(table, "%s%s", *path, has_others && *path == last ? ", and others" : "");
}

/* After an attach, the recorded allocations may be a small part of what a holder keeps. */
static void put_line(struct table *table, const struct holder_entry *entry)
{
    AUTO_FREE char *line = label_line(&entry->line);

    if (entry->line_bytes >= entry->bytes.after / 2)
        table_put_note(table, "allocated in %s", line);
    else
        table_put_note(table, "%s of it allocated in %s", size_format(entry->line_bytes).text, line);
}

static void put_contents(struct holder_table *printing, const struct holder_entry *entry)
{
    AUTO_FREE char *contents = label_contents(entry, printing->set->is_change, printing->contents_width);
    AUTO_FREE char *printable = text_printable(contents);

    table_put_owned(&printing->table, text_elide(printable, printing->contents_width));
}

/* Garbage and lost blocks have a row for each type, which WHAT then begins with. */
static char *label_row(const struct holder_entry *entry)
{
    const struct holder_row *holder = entry->holder;

    if (needs_sharing_lines(holder))
        return text_copy("shared by these holders:");
    if (holder->kind == HOLDER_REACHABLE || holder->parent || !holder->type)
        return label_holder(holder);
    AUTO_FREE char *type = label_type(holder->type, holder->type_module);
    struct main_types main_types = label_main_types(holder);
    bool is_repeated = text_is_same(type, main_types.telling);

    free(main_types.telling);
    free(main_types.largest);
    return is_repeated ? text_copy(holder->path) : label_holder(holder);
}

static void put_holder(struct holder_table *printing, const struct holder_entry *entry, int indent)
{
    struct table *table = &printing->table;
    const struct holder_row *holder = entry->holder;
    bool is_change = printing->set->is_change;
    AUTO_FREE char *label = label_row(entry);
    size_t inner_rows = options_row_limit(printing->report->options, 0) == SIZE_MAX ? SIZE_MAX : INNER_ROWS;

    if (printing->set->count > 1)
        process_put_cells(table, printing->report->recording, indent ? NULL : entry->process);
    table_put_owned(table, format_figure(entry->bytes, is_change, size_format));
    if (is_change)
        table_put(table, size_format(entry->bytes.after).text);
    table_put_owned(table, text_format("%*s%s", indent, "", label));
    if (printing->label_width && text_width(table->cells.items[table->cells.count - 1]) > printing->label_width)
        printing->long_labels++;
    put_contents(printing, entry);
    if (needs_sharing_lines(holder))
        put_sharing(table, holder);
    if (!indent && !is_change && holder_is_mostly_untouched(holder))
        table_put_note(table, "only %s of it is resident", size_format(holder->resident_bytes).text);
    if (entry->stack_id)
        put_line(table, entry);
    for (size_t index = 0; index < MIN(entry->inner.count, inner_rows); index++)
        put_holder(printing, &entry->inner.items[index], indent + INDENT);
}

static bool is_code(const struct holder_entry *entry)
{
    return strcmp(entry->holder->path, HOLDER_CODE_PATH) == 0;
}

/* The code of a framework is often larger than a young leak, but is no variable that anyone could change. So it comes
 * after the other rows, unless it has grown or is most of the memory. */
static bool puts_code_last(const struct holder_table *printing, const struct holder_list *holders)
{
    uint64_t code = 0;
    uint64_t rest = 0;

    VECTOR_EACH (entry, holders) {
        if (is_code(entry))
            code += entry->bytes.after;
        else
            rest += entry->bytes.after;
    }
    return !printing->set->is_change && code < 2 * rest;
}

static void fill_holder_table(struct holder_table *printing, const struct holder_list *holders, size_t count)
{
    struct table *table = &printing->table;

    table_deinit(table);
    *table = (struct table){.terminal = printing->report->terminal};
    if (printing->set->count > 1)
        process_add_columns(table, printing->report->recording);
    if (printing->set->is_change)
        table_add_columns(table, ALIGN_RIGHT, "CHANGE", NULL);
    table_add_columns(table, ALIGN_RIGHT, "RETAINED", NULL);
    table_add_columns(table, ALIGN_LEFT, "HOLDER", "WHAT", NULL);
    table->columns.items[table->columns.count - 2].most_width = printing->label_width;
    printing->long_labels = 0;
    bool is_code_last = puts_code_last(printing, holders);
    for (size_t index = 0; index < count; index++)
        if (!is_code_last || !is_code(&holders->items[index]))
            put_holder(printing, &holders->items[index], 0);
    for (size_t index = 0; index < count; index++)
        if (is_code_last && is_code(&holders->items[index]))
            put_holder(printing, &holders->items[index], 0);
}

/* How much of the terminal is left for the last `count` columns. */
static size_t measure_room(const struct table *table, size_t count)
{
    size_t used = 0;

    for (size_t index = 0; index + count < table->columns.count; index++)
        used += table->columns.items[index].width + GAP;
    return table->terminal.columns - MIN(used, table->terminal.columns);
}

/* Fills the table, and returns how many lines it takes. The path is the answer, so a long one is kept whole, and the
 * types get the room that is left. Each filling measures the columns for the next. */
static size_t fit_holder_table(struct holder_table *printing, const struct holder_list *holders, size_t count)
{
    const struct table *table = &printing->table;

    printing->label_width = 0;
    printing->contents_width = SIZE_MAX;
    fill_holder_table(printing, holders, count);
    if (table->terminal.columns) {
        size_t reserved = LEAST_CONTENTS_WIDTH + GAP;

        printing->label_width = MAX(measure_room(table, 2), reserved + LEAST_LABEL_WIDTH) - reserved;
        fill_holder_table(printing, holders, count);
        printing->contents_width = MAX(measure_room(table, 1), LEAST_CONTENTS_WIDTH);
        fill_holder_table(printing, holders, count);
    }
    return table->cells.count / table->columns.count + printing->long_labels + table->notes.count;
}

/* Blocks whose pages were never touched may be far larger than the process, and must not hide the other rows. */
static uint64_t limit_to_resident(uint64_t total, const struct snapshot_set *set)
{
    uint64_t resident = 0;

    VECTOR_EACH (pair, set)
        resident += MAX(pair->later.row.anonymous_bytes, pair->earlier.row.anonymous_bytes);
    return MIN(total, resident);
}

void snapshot_text_print_holders(const struct report *report, const struct snapshot_set *set,
                                 const struct holder_list *holders, size_t tables)
{
    CLEANUP(holder_table_deinit) struct holder_table printing = {.report = report, .set = set};
    size_t most = report_list_length(report, holders->count, tables);
    bool may_shorten = !report->options->has_top && report->options->depth <= 1;
    uint64_t total = 0;
    uint64_t omitted = 0;
    size_t count = 0;

    putchar('\n');
    if (!holders->count) {
        prose_print(report, STYLE_PLAIN, set->is_change ? "No holder changed." : "No holder passes the filters.");
        return;
    }
    VECTOR_EACH (entry, holders)
        total += change_size(entry->bytes);
    while (count < most && deserves_row(report, count, holders->items[count].bytes, limit_to_resident(total, set)))
        count++;
    while (fit_holder_table(&printing, holders, count) > report_screenful(report, tables) && may_shorten &&
           count > FEWEST_ROWS)
        count--;
    table_print(&printing.table);
    for (size_t index = count; index < holders->count; index++)
        omitted += change_size(holders->items[index].bytes);
    prose_print_detailed_omission(report, holders->count - count, "holder",
                                  set->is_change ? "" : unit_text(", with %s", size_format(omitted).text).text, NULL);
}

void snapshot_text_print_objects(const struct report *report, const struct snapshot_set *set,
                                 const struct type_list *objects, size_t tables)
{
    CLEANUP(table_deinit) struct table table = {.terminal = report->terminal};
    size_t most = report_list_length(report, objects->count, tables);
    uint64_t total = 0;
    size_t count = 0;

    putchar('\n');
    if (!objects->count) {
        prose_print(report, STYLE_PLAIN, set->is_change ? "No type changed." : "No block was found.");
        return;
    }
    VECTOR_EACH (entry, objects)
        total += change_size(entry->bytes);
    if (set->count > 1)
        process_add_columns(&table, report->recording);
    table_add_columns(&table, ALIGN_RIGHT, "BYTES", set->is_change ? "BYTES NOW" : "SHARE", "COUNT", NULL);
    table_add_columns(&table, ALIGN_LEFT, "TYPE", NULL);
    for (; count < most && deserves_row(report, count, objects->items[count].bytes, limit_to_resident(total, set));
         count++) {
        const struct type_entry *entry = &objects->items[count];

        if (set->count > 1)
            process_put_cells(&table, report->recording, entry->process);
        table_put_owned(&table, format_figure(entry->bytes, set->is_change, size_format));
        table_put(&table,
                  (set->is_change ? size_format(entry->bytes.after) : share_format(entry->bytes.after, total)).text);
        table_put_owned(&table, format_figure(entry->count, set->is_change, count_format));
        table_put_owned(&table, label_type(entry->type, entry->type_module));
    }
    table_print(&table);
    prose_print_omission(report, objects->count - count, "type");
}

static void append_notes(char **paragraph, struct interner *said, const struct snapshot_row *row)
{
    AUTO_FREE char *notes = text_copy(row->notes);

    if (row->is_tearing_down && interner_add_new(said, "tear-down"))
        text_append(paragraph, " ", "Python had begun to tear down, so some holders were already gone.");
    for (char *rest = notes; rest;) {
        const char *note = strsep(&rest, "\n");

        if (*note && interner_add_new(said, note))
            text_append(paragraph, " ", "%s", note);
    }
}

char *snapshot_text_join_notes(const struct snapshot_pair *pair)
{
    CLEANUP(interner_deinit) struct interner said = {0};
    char *paragraph = NULL;

    append_notes(&paragraph, &said, &pair->later.row);
    append_notes(&paragraph, &said, &pair->earlier.row);
    return paragraph;
}

static void print_notes(const struct report *report, const struct snapshot_set *set)
{
    CLEANUP(interner_deinit) struct interner said = {0};

    VECTOR_EACH (pair, set) {
        AUTO_FREE char *notes = snapshot_text_join_notes(pair);

        if (!notes || !interner_add_new(&said, notes) || said.strings.count > NOTED_PROCESSES)
            continue;
        if (set->count > 1)
            prose_print(report, STYLE_WARNING, "In %s: %s", pair->process->title, notes);
        else
            prose_print(report, STYLE_WARNING, "%s", notes);
    }
    if (said.strings.count > NOTED_PROCESSES)
        prose_print(report, STYLE_WARNING, "More processes have such notes; --pid shows those of one.");
}

void snapshot_text_print_coverage(const struct report *report, const struct snapshot_set *set)
{
    struct snapshot_row sum = {0};
    uint64_t anonymous_before = 0;
    uint64_t free_before = 0;

    VECTOR_EACH (pair, set) {
        sum.anonymous_bytes += pair->later.row.anonymous_bytes;
        sum.understood_bytes += MIN(pair->later.row.understood_bytes, pair->later.row.anonymous_bytes);
        sum.free_bytes += pair->later.row.free_bytes;
        anonymous_before += pair->earlier.row.anonymous_bytes;
        free_before += pair->earlier.row.free_bytes;
    }
    putchar('\n');
    prose_print(report, STYLE_PLAIN, "Understood %s of the %s of anonymous RSS%s.",
                share_format(sum.understood_bytes, sum.anonymous_bytes).text, size_format(sum.anonymous_bytes).text,
                set->is_change ? unit_text(", which was %s", size_format(anonymous_before).text).text : "");
    if (snapshot_has_much_free(&sum))
        prose_print(report, STYLE_PLAIN, "%s of it (%s%s) has no holder: it is free, but allocators keep it.",
                    size_format(sum.free_bytes).text, share_format(sum.free_bytes, sum.anonymous_bytes).text,
                    set->is_change ? unit_text("; it was %s", size_format(free_before).text).text : "");
    print_notes(report, set);
}
