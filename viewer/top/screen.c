#include "viewer/top/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>

#include "base/terminal.h"
#include "base/text.h"

enum { ESCAPE_DELAY_MS = 50, DEFAULT_COLOUR = -1, DELETE = 0x7f, CONTROL_L = 0x0c };

/* These are the terminal's own eight colours, since those suit its background. */
static const struct {
    short colour;
    attr_t attributes;
} appearances[ATTRS] = {
    [ATTR_PLAIN] = {DEFAULT_COLOUR, A_NORMAL},
    [ATTR_STRONG] = {DEFAULT_COLOUR, A_BOLD},
    [ATTR_FAINT] = {DEFAULT_COLOUR, A_DIM},
    [ATTR_ACCENT] = {COLOR_CYAN, A_NORMAL},
    [ATTR_BLAMED] = {COLOR_CYAN, A_BOLD},
    [ATTR_GOOD] = {COLOR_GREEN, A_NORMAL},
    [ATTR_RISING] = {COLOR_RED, A_NORMAL},
    [ATTR_WARNING] = {COLOR_YELLOW, A_NORMAL},
    [ATTR_TITLE] = {DEFAULT_COLOUR, A_BOLD | A_UNDERLINE},
    [ATTR_CHOSEN_TITLE] = {COLOR_CYAN, A_BOLD | A_UNDERLINE},
};

static SCREEN *screen;
static bool has_colour;
static bool has_unicode;

bool screen_open(struct error *error)
{
    const char *type = getenv("TERM");

    /* A locale that ssh passed on is often not installed. */
    if (!setlocale(LC_CTYPE, ""))
        setlocale(LC_CTYPE, "C.UTF-8");
    has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    screen = newterm(NULL, stdout, stdin);
    if (!screen || !tigetstr("cup")) {
        screen_close();
        return error_set(error, "top cannot draw on the terminal type '%s'; set TERM to another, such as xterm",
                         type ? type : "");
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    has_colour = terminal_describe(stdout).colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (enum attribute attribute = 0; has_colour && attribute < ATTRS; attribute++)
        init_pair((short)(attribute + 1), appearances[attribute].colour, DEFAULT_COLOUR);
    return true;
}

void screen_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
}

int screen_read_key(int wait_ms)
{
    static const int presses[][2] = {
        {KEY_UP, PRESS_UP},        {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT},  {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},    {KEY_END, PRESS_END},       {KEY_ENTER, PRESS_ENTER},
        {'\n', PRESS_ENTER},       {'\r', PRESS_ENTER},        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {DELETE, PRESS_BACKSPACE}, {'\b', PRESS_BACKSPACE},    {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_F(1), '?'},           {ERR, PRESS_NONE},
    };
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int key = getch();

    if (key == ERR) {
        if (poll(&input, 1, wait_ms) > 0 && (input.revents & ~POLLIN))
            return PRESS_HANG_UP;
        key = getch();
    }
    if (key == CONTROL_L)
        clearok(stdscr, true);
    for (size_t index = 0; index < ARRAY_LENGTH(presses); index++)
        if (presses[index][0] == key)
            return presses[index][1];
    return key;
}

int screen_lines(void)
{
    return LINES;
}

int screen_columns(void)
{
    return COLS;
}

bool screen_has_unicode(void)
{
    return has_unicode;
}

const char *screen_symbol(const char *unicode, const char *ascii)
{
    return has_unicode ? unicode : ascii;
}

void screen_begin(void)
{
    erase();
}

void screen_show(void)
{
    refresh();
}

static char *make_drawable(const char *text)
{
    char *printable = text_printable(text);

    for (char *next = printable; !has_unicode && *next; next++)
        if ((unsigned char)*next > DELETE)
            *next = '?';
    return printable;
}

/* Draws one character at a time and stops at the edge, where ncurses would wrap to the next line. */
static void put(struct screen_cursor *cursor, enum attribute attribute, const char *drawable)
{
    if (screen_room(cursor) <= 0 || move(cursor->line, cursor->column) == ERR)
        return;
    attrset((int)(cursor->is_selected
                      ? A_REVERSE
                      : appearances[attribute].attributes | (has_colour ? COLOR_PAIR((int)attribute + 1) : 0)));
    while (*drawable) {
        char character[sizeof(uint32_t) + 1] = "";
        size_t size = text_decode(drawable).size;

        memcpy(character, drawable, size);
        drawable += size;
        int width = (int)text_width(character);
        if (width > screen_room(cursor))
            return;
        addstr(character);
        cursor->column += width;
    }
}

void screen_print(struct screen_cursor *cursor, enum attribute attribute, const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
    AUTO_FREE char *drawable = make_drawable(text);
    put(cursor, attribute, drawable);
}

void screen_print_elided(struct screen_cursor *cursor, enum attribute attribute, int width, const char *text)
{
    if (width <= 0)
        return;
    AUTO_FREE char *drawable = make_drawable(text);
    AUTO_FREE char *fitted = text_elide(drawable, (size_t)width);
    put(cursor, attribute, fitted);
}

void screen_fill(struct screen_cursor *cursor, enum attribute attribute, const char *symbol, int column)
{
    for (int left = column - cursor->column; left > 0; left--)
        put(cursor, attribute, symbol);
}
