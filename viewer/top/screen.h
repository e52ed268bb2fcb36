/* The terminal, through ncurses. Any text may be drawn: it is made printable, and cut at the edge. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum ink {
    INK_PLAIN,
    INK_STRONG,
    INK_FAINT,
    INK_ACCENT,
    INK_BLAMED,
    INK_GOOD,
    INK_RISING,
    INK_WARNING,
    INK_TITLE,
    INK_CHOSEN_TITLE,
    INKS
};

/* Keys that are no characters. */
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

/* Returns PRESS_NONE if the time runs out. A change of size counts as a key that means nothing. */
int screen_read_key(int wait_ms);

int screen_lines(void);
int screen_columns(void);
/* The first where the locale has Unicode, and otherwise the second. */
const char *screen_symbol(const char *unicode, const char *ascii);

void screen_begin(void);
void screen_show(void);

/* Where the next text goes. */
struct pen {
    int line;
    int column;
    bool is_selected;
};

void pen_write(struct pen *pen, enum ink ink, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* A text that is wider than `width` loses its middle. */
void pen_fit(struct pen *pen, enum ink ink, int width, const char *text);
/* Repeats a symbol up to a column. */
void pen_fill(struct pen *pen, enum ink ink, const char *symbol, int column);

static inline int pen_room(const struct pen *pen)
{
    return screen_columns() - pen->column;
}
