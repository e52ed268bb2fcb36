/* Aligned columns of untrusted text that fit the terminal. Add the columns, then put each row's cells in their order.
 *
 * In a narrow terminal the last column moves to a line of its own. A cell that still does not fit has "..." in place
 * of its middle. */
#pragma once

#include "base/terminal.h"
#include "base/vector.h"

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

struct table_column {
    char *title;
    enum alignment alignment;
    size_t width;
    /* The column before the last may set this. A wider cell then runs on, and the last cell moves to the next line. */
    size_t most_width;
};

struct table_note {
    size_t after_cells;
    char *text;
};

/* Start with the terminal, and zeros. */
struct table {
    struct terminal terminal;
    VECTOR(struct table_column) columns;
    VECTOR(char *) cells;
    VECTOR(struct table_note) notes;
    bool titled; /* the titles have been printed */
};

/* Takes the titles of columns with the same alignment, and then NULL. */
void table_add_columns(struct table *table, enum alignment alignment, ...) __attribute__((sentinel));
void table_put(struct table *table, const char *text);
/* Like table_put, but frees the text. */
void table_put_owned(struct table *table, char *text);
/* Adds an indented line below the row that was just completed. */
void table_put_note(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* Prints the rows and forgets them. More may follow, under the same titles. */
void table_print(struct table *table);
void table_deinit(struct table *table);
