/* The terminal, through ncurses. Any text may be drawn: it is made printable, and cut at the edge. */
#pragma once

#include "base/error.h"

enum attribute {
    ATTR_PLAIN,
    ATTR_STRONG,
    ATTR_FAINT,
    ATTR_ACCENT,
    ATTR_BLAMED,
    ATTR_GOOD,
    ATTR_RISING,
    ATTR_WARNING,
    ATTR_TITLE,
    ATTR_CHOSEN_TITLE,
    ATTRS
};

/* Keys that are not characters. */
enum {
    PRESS_NONE = -1,
    PRESS_ESCAPE = 27,
    PRESS_UP = 0x1000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_BACKSPACE,
    PRESS_BACK_TAB,
    PRESS_HANG_UP,
};

bool screen_open(struct error *error);
void screen_close(void);

/* Returns PRESS_NONE if the time runs out. A resize returns a key that has no binding, which causes a redraw. */
int screen_read_key(int wait_ms);

int screen_lines(void);
int screen_columns(void);
bool screen_has_unicode(void);
/* Returns `unicode` if the locale has Unicode, and otherwise `ascii`. */
const char *screen_symbol(const char *unicode, const char *ascii);

void screen_begin(void);
void screen_show(void);

/* Where the next text goes. */
struct screen_cursor {
    int line;
    int column;
    bool is_selected;
};

void screen_print(struct screen_cursor *cursor, enum attribute attribute, const char *format, ...) PRINTF_LIKE(3);
/* Prints the text, with "..." in place of its middle if it is wider than `width`. */
void screen_print_elided(struct screen_cursor *cursor, enum attribute attribute, int width, const char *text);
/* Repeats a symbol up to a column. */
void screen_fill(struct screen_cursor *cursor, enum attribute attribute, const char *symbol, int column);

static inline int screen_room(const struct screen_cursor *cursor)
{
    return screen_columns() - cursor->column;
}
