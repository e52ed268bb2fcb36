/* What `top` is showing, and what each key does to that. */
#pragma once

#include "viewer/top/findings_feed.h"

enum { MAX_LEVELS = 3, TABS = 6 }; /* a tab's groups, then their sites, then a site's stacks */

extern const struct tab {
    enum grouping by;
    char key;
    const char *title;
} tabs[TABS];

enum panel { PANEL_LIST, PANEL_STACK, PANEL_HELP, PANEL_WARNINGS, PANEL_FINDINGS };

/* Start with the first five fields, and zeros. */
struct view {
    struct feed *feed;
    struct findings_feed *findings_feed;
    enum grouping by; /* the grouping of the outermost list */
    enum top_figure order;
    char *heap;

    struct top_rows top_rows;
    size_t depth;
    struct group_key path[MAX_LEVELS]; /* the rows that were opened, and at `depth` the selected one */
    bool is_pinned;                    /* the selection follows its group; otherwise it stays on the first row */
    size_t selected;
    unsigned generation;

    enum panel panel;
    uint32_t stack_id; /* the stack that PANEL_STACK shows */
    bool shows_all_frames;

    /* Scroll positions. The code that draws keeps them in range. */
    size_t first_row;
    size_t first_line;  /* of a panel that is not the list */
    size_t page_length; /* how far Page Up and Page Down move */
};

/* Returns the index of the tab for a grouping, or TABS if there is none. */
size_t tab_find(enum grouping by);

/* Works out the rows again, as after each refresh. */
void view_count(struct view *view);
/* Returns false for a key that ends the program. */
bool view_press(struct view *view, int key);
void view_deinit(struct view *view);

/* Whether a column can be shown. A recording that had ended before top started has no gains and no growth. */
bool view_has_figure(const struct view *view, enum top_figure figure);

/* Returns the selected row, or NULL if there are no rows. */
static inline const struct top_row *view_selection(const struct view *view)
{
    return view->selected < view->top_rows.rows.count ? &view->top_rows.rows.items[view->selected] : NULL;
}
