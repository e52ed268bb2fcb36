#include "base/source_text.h"

#include "base/secrets.h"
#include "base/terminal.h"
#include "base/text.h"

enum {
    LONGEST_READ = 4096, /* more than is kept, so that a secret is seen whole before the line is cut */
    LONGEST_KEPT = 200,
    LONGEST_DECLARATION = 256,
    FIRST_NON_ASCII = 0x80,
    UTF8_CONTINUATION = 0x80,
    UTF8_TWO_BYTES = 0xc0,
    UTF8_PAYLOAD_BITS = 6,
    UTF8_PAYLOAD = 0x3f,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\f\v"

static const char *find_line_end(const char *next, const char *end)
{
    while (next < end && *next != '\n' && *next != '\r')
        next++;
    return next;
}

/* Python and the C compilers all end a line at \n, at \r\n, or at \r alone. */
static const char *find_next_line(const char *start, const char *end)
{
    const char *next = find_line_end(start, end);

    if (end - next >= 2 && next[0] == '\r' && next[1] == '\n')
        return next + 2;
    return next < end ? next + 1 : end;
}

/* Python names an encoding in one of a file's first two lines. A file that names none and is not UTF-8 is most often in
 * Latin-1 too. */
static bool may_be_latin_1(const char *contents, const char *end)
{
    size_t length = (size_t)(find_next_line(find_next_line(contents, end), end) - contents);
    AUTO_FREE char *head = text_format("%.*s", (int)MIN(length, LONGEST_DECLARATION), contents);
    const char *name = strstr(head, "coding");

    return !name || strcasestr(name, "latin") || strstr(name, "8859-1") || strstr(name, "1252");
}

static char *convert_latin_1(const char *line)
{
    char *converted = memory_allocate(strlen(line) + 1, 2);
    char *next = converted;

    for (const unsigned char *byte = (const unsigned char *)line; *byte; byte++) {
        if (*byte < FIRST_NON_ASCII) {
            *next++ = (char)*byte;
        } else {
            *next++ = (char)(UTF8_TWO_BYTES | *byte >> UTF8_PAYLOAD_BITS);
            *next++ = (char)(UTF8_CONTINUATION | (*byte & UTF8_PAYLOAD));
        }
    }
    return converted;
}

/* Returns the longest start of the text, of at most `length` bytes, that does not end within a character. */
static size_t whole_characters(const char *text, size_t length)
{
    while (length && ((unsigned char)text[length] & UTF8_TWO_BYTES) == UTF8_CONTINUATION)
        length--;
    return length;
}

static char *decode(const char *line, const char *contents, const char *end)
{
    char *escaped = text_valid_utf8(line);

    if (strcmp(escaped, line) == 0 || !may_be_latin_1(contents, end))
        return escaped;
    free(escaped);
    return convert_latin_1(line);
}

static bool is_blank(char character)
{
    return character && strchr(BLANKS, character);
}

char *source_text_extract(const char *contents, size_t size, uint32_t number)
{
    const char *end = contents + size;
    const char *start = contents;

    if (size >= strlen(BYTE_ORDER_MARK) && memcmp(contents, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    for (uint32_t line = 1; line < number && start < end; line++)
        start = find_next_line(start, end);
    while (start < end && is_blank(*start))
        start++;
    size_t length = (size_t)(find_line_end(start, end) - start);
    if (length > LONGEST_READ)
        length = whole_characters(start, LONGEST_READ);
    while (length && is_blank(start[length - 1]))
        length--;
    if (!number || !length || memchr(start, '\0', length))
        return NULL;
    AUTO_FREE char *line = text_format("%.*s", (int)length, start);
    for (char *next = line; *next; next++)
        if (is_blank(*next))
            *next = ' ';
    AUTO_FREE char *decoded = decode(line, contents, end);
    AUTO_FREE char *hidden = secrets_hide_in_source(decoded);
    if (strlen(hidden) <= LONGEST_KEPT)
        return text_copy(hidden);
    return text_format("%.*s...", (int)whole_characters(hidden, LONGEST_KEPT), hidden);
}
