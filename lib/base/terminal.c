#include "base/terminal.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/bytes.h"
#include "base/text.h"
#include "base/units.h"

enum {
    ASCII_END = 0x80,
    CONTINUATION_MASK = 0xc0,
    CONTINUATION_TAG = 0x80,
    CONTINUATION_BITS = 6,
    UTF8_MAX_BYTES = 4,
    FIRST_SURROGATE = 0xd800,
    LAST_SURROGATE = 0xdfff,
    LAST_CODE_POINT = 0x10ffff,
    DEFAULT_COLUMNS = 80,
    DEFAULT_LINES = 24,
};

static const char ellipsis[] = "...";

static const struct {
    uint32_t first;
    uint32_t last;
} unprintable[] = {
    {0x00, 0x1f},     /* C0 controls */
    {0x7f, 0x9f},     /* delete and C1 controls */
    {0x061c, 0x061c}, /* this range and the rest change the direction of text, or break lines */
    {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

struct character text_decode(const char *text)
{
    static const uint32_t lowest_by_size[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    struct character invalid = {bytes[0], 1, false};
    size_t size = 0;

    if (bytes[0] < ASCII_END)
        return (struct character){bytes[0], 1, true};
    while (bytes[0] & (ASCII_END >> size))
        size++;
    if (size < 2 || size > UTF8_MAX_BYTES)
        return invalid;
    uint32_t code = bytes[0] & ((ASCII_END >> size) - 1);
    for (size_t index = 1; index < size; index++) {
        if ((bytes[index] & CONTINUATION_MASK) != CONTINUATION_TAG)
            return invalid;
        code = code << CONTINUATION_BITS | (bytes[index] & ~CONTINUATION_MASK);
    }
    if (code < lowest_by_size[size] || code > LAST_CODE_POINT || (code >= FIRST_SURROGATE && code <= LAST_SURROGATE))
        return invalid;
    return (struct character){code, size, true};
}

static bool is_printable(uint32_t code)
{
    for (size_t index = 0; index < ARRAY_LENGTH(unprintable) && code >= unprintable[index].first; index++)
        if (code <= unprintable[index].last)
            return false;
    return true;
}

static char *escape(const char *text, bool keep_unprintable, const char *reserved)
{
    struct buffer result = {0};
    const char *kept = text;

    while (*text) {
        struct character character = text_decode(text);

        if (character.valid && (keep_unprintable || is_printable(character.code)) &&
            !(reserved && strchr(reserved, *text))) {
            text += character.size;
            continue;
        }
        char escaped[sizeof "\\xff"];
        buffer_put(&result, kept, (size_t)(text - kept));
        buffer_put(&result, escaped, (size_t)snprintf(escaped, sizeof escaped, "\\x%02x", (uint8_t)*text));
        text++;
        kept = text;
    }
    buffer_put(&result, kept, (size_t)(text - kept) + 1);
    return (char *)result.items;
}

char *text_printable(const char *text)
{
    return escape(text, false, NULL);
}

char *text_escape(const char *text, const char *reserved)
{
    return escape(text, false, reserved);
}

char *text_valid_utf8(const char *text)
{
    return escape(text, true, NULL);
}

/* wcwidth needs a UTF-8 locale. It gets one only for this call, since the program itself stays in the C locale, where
 * globs and numbers mean the same for everybody. */
static size_t character_width(uint32_t code)
{
    static _Thread_local locale_t unicode;

    if (code >= ASCII_END && !unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (code < ASCII_END || !unicode)
        return 1;
    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)code);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

/* Moves past as many characters as fit in `limit` columns, and returns their width. */
static size_t advance(const char **text, size_t limit)
{
    size_t used = 0;

    while (**text) {
        struct character character = text_decode(*text);
        size_t width = character_width(character.code);

        if (width > limit - used)
            break;
        used += width;
        *text += character.size;
    }
    return used;
}

size_t text_width(const char *text)
{
    return advance(&text, SIZE_MAX);
}

char *text_elide(const char *text, size_t width)
{
    size_t whole = text_width(text);

    if (whole <= width)
        return text_copy(text);
    size_t room = width > strlen(ellipsis) ? width - strlen(ellipsis) : 0;
    const char *head_end = text;
    size_t tail_room = room - advance(&head_end, room / 2);
    const char *tail = text;
    if (advance(&tail, whole - tail_room) < whole - tail_room)
        tail += text_decode(tail).size;
    return text_format("%.*s%s%s", (int)(head_end - text), text, ellipsis, tail);
}

char *text_wrap(const char *text, size_t width, bool elides_long_words)
{
    AUTO_FREE char *copy = text_copy(text);
    struct buffer result = {0};
    size_t used = 0;

    for (char *rest = copy; rest;) {
        AUTO_FREE char *word = text_elide(strsep(&rest, " "), elides_long_words ? width : SIZE_MAX);
        bool fits = used + 1 + text_width(word) <= width;

        if (used) {
            buffer_put(&result, fits ? " " : "\n", 1);
            used = fits ? used + 1 : 0;
        }
        buffer_put(&result, word, strlen(word));
        used += text_width(word);
    }
    buffer_put(&result, "", 1);
    return (char *)result.items;
}

const char *sparkline_bar(uint64_t value, uint64_t highest, enum sparkline_height height, bool has_unicode)
{
    static const char *const blocks[SPARKLINE_FULL] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[SPARKLINE_FULL] = {"_", ".", ",", "-", "~", "+", "*", "#"};
    size_t level = highest ? (size_t)((double)value / (double)highest * (height - 1) + 0.5) : 0;

    if (has_unicode)
        return blocks[level];
    return letters[level + 1 == height ? SPARKLINE_FULL - 1 : level];
}

void terminal_print_line(FILE *stream, const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
    AUTO_FREE char *printable = text_printable(text);
    fprintf(stream, "%s\n", printable);
}

struct terminal terminal_describe(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *type = getenv("TERM");
    const char *columns_text = getenv("COLUMNS");
    struct terminal terminal = {0};
    struct winsize size;
    struct error ignored;
    uint64_t columns = 0;

    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0)
        terminal = (struct terminal){
            .columns = size.ws_col ? size.ws_col : DEFAULT_COLUMNS,
            .lines = size.ws_row ? size.ws_row : DEFAULT_LINES,
            .colour = !(no_colour && *no_colour) && !(type && strcmp(type, "dumb") == 0),
        };
    if (columns_text && count_parse(columns_text, UINT16_MAX, &columns, &ignored) && columns)
        terminal.columns = columns;
    return terminal;
}
