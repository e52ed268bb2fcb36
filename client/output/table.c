#include "client/output/table.h"

#include "base/text.h"
#include "client/output/prose.h"

enum {
    GAP = 2,
    INDENT = 4,
    MIN_INNER_TEXT_WIDTH = 12,
    INNER_TEXT_SHARE = 3,  /* an inner column of text takes at most a third of the terminal */
    ROOMY_LAST_WIDTH = 60, /* with this much room, shortening a cell reads better than a second line */
};

void table_add_columns(struct table *table, enum alignment alignment, ...)
{
    va_list titles;

    va_start(titles, alignment);
    for (const char *title = va_arg(titles, const char *); title; title = va_arg(titles, const char *)) {
        char *printable = text_printable(title);

        *VECTOR_ADD(&table->columns) = (struct table_column){printable, alignment, .width = text_width(printable)};
    }
    va_end(titles);
}

void table_put(struct table *table, const char *text)
{
    struct table_column *column = &table->columns.items[table->cells.count % table->columns.count];
    char *printable = text_printable(text);
    size_t width = text_width(printable);

    if (!column->most_width || width <= column->most_width)
        column->width = MAX(column->width, width);
    *VECTOR_ADD(&table->cells) = printable;
}

void table_put_owned(struct table *table, char *text)
{
    table_put(table, text);
    free(text);
}

void table_put_note(struct table *table, const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
    *VECTOR_ADD(&table->notes) = (struct table_note){table->cells.count, text_printable(text)};
}

static void print_indented(const struct table *table, enum style style, const char *text)
{
    size_t columns = table->terminal.columns;
    AUTO_FREE char *fitted = text_elide(text, columns > INDENT ? columns - INDENT : SIZE_MAX);

    printf("%*s", INDENT, "");
    prose_write(&table->terminal, style, fitted);
    putchar('\n');
}

/* `*padding` counts the spaces that are due before the next text. They are printed late, so no line ends in spaces. */
static void print_cell(const struct table *table, const struct table_column *column, enum style style, const char *text,
                       size_t *padding)
{
    AUTO_FREE char *fitted = text_elide(text, column->width);
    size_t width = text_width(fitted);
    size_t spare = column->width > width ? column->width - width : 0;
    size_t before = column->alignment == ALIGN_RIGHT ? spare : 0;

    *padding += before;
    if (*fitted) {
        printf("%*s", (int)*padding, "");
        prose_write(&table->terminal, style, fitted);
        *padding = 0;
    }
    *padding += spare - before + GAP;
}

static void print_row(const struct table *table, char *const *cells, enum style style, bool last_below)
{
    size_t inline_count = last_below ? table->columns.count - 1 : table->columns.count;
    size_t padding = 0;
    size_t start = 0;

    for (size_t index = 0; index < inline_count; index++) {
        struct table_column column = table->columns.items[index];
        size_t next_start = start + column.width + GAP;
        bool runs_on = column.most_width && text_width(cells[index]) > column.width;

        if (runs_on && table->terminal.columns > next_start)
            column.width = table->terminal.columns - start;
        print_cell(table, &column, style, cells[index], &padding);
        if (runs_on && !last_below && *cells[index + 1]) {
            putchar('\n');
            padding = next_start;
        }
        start = next_start;
    }
    putchar('\n');
    if (last_below && *cells[inline_count])
        print_indented(table, style, cells[inline_count]);
}

/* Narrows the columns of text to fit the terminal. Returns whether the last column needs a line of its own. */
static bool fit_columns(struct table *table)
{
    struct table_column *last = &table->columns.items[table->columns.count - 1];
    size_t columns = table->terminal.columns;
    size_t used = 0;

    if (!columns)
        return false;
    for (struct table_column *column = table->columns.items; column < last; column++) {
        if (column->alignment == ALIGN_LEFT && !column->most_width)
            column->width = MIN(column->width, MAX(columns / INNER_TEXT_SHARE, MIN_INNER_TEXT_WIDTH));
        used += column->width + GAP;
    }
    for (size_t number = table->columns.count - 1; number > 0; number--) {
        struct table_column *column = &table->columns.items[number - 1];

        for (; used > columns + GAP && column->alignment == ALIGN_LEFT && column->width > MIN_INNER_TEXT_WIDTH; used--)
            column->width--;
    }
    size_t room = columns > used ? columns - used : 0;
    if (room < MIN(last->width, ROOMY_LAST_WIDTH))
        return true;
    last->width = MIN(last->width, room);
    return false;
}

static void forget_rows(struct table *table)
{
    VECTOR_EACH (note, &table->notes)
        free(note->text);
    VECTOR_FREE_EACH(&table->cells, free);
    VECTOR_FREE(&table->notes);
}

void table_print(struct table *table)
{
    AUTO_FREE char **titles = memory_allocate(table->columns.count, sizeof *titles);
    bool last_below = fit_columns(table);
    size_t note = 0;

    for (size_t index = 0; index < table->columns.count; index++)
        titles[index] = table->columns.items[index].title;
    if (!table->titled)
        print_row(table, titles, STYLE_FAINT, last_below);
    table->titled = true;
    for (size_t end = table->columns.count; end <= table->cells.count; end += table->columns.count) {
        print_row(table, &table->cells.items[end - table->columns.count], STYLE_PLAIN, last_below);
        for (; note < table->notes.count && table->notes.items[note].after_cells == end; note++)
            print_indented(table, STYLE_PLAIN, table->notes.items[note].text);
    }
    forget_rows(table);
}

void table_deinit(struct table *table)
{
    forget_rows(table);
    VECTOR_EACH (column, &table->columns)
        free(column->title);
    VECTOR_FREE(&table->columns);
}
