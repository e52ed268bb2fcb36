/* Aligned columns of untrusted text that fit the terminal. Add the columns, then put each row's cells in their order.
 *
 * The last column gives way: it moves to a line of its own where there is little room, and loses its middle where
 * there is still too little. */
#pragma once

#include "base/terminal.h"
#include "base/vector.h"

enum alignment { ALIGN_LEFT, ALIGN_RIGHT };

struct table_column {
    char *title;
    enum alignment alignment;
    size_t width;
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
    bool titled;
};

void table_add_column(struct table *table, const char *title, enum alignment alignment);
void table_put(struct table *table, const char *text);
/* An indented line below the row that was just completed. */
void table_put_note(struct table *table, const char *text);
/* Prints the rows and forgets them. More may follow, under the same titles. */
void table_print(struct table *table);
void table_deinit(struct table *table);
