#include "base/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { MAX_FILE_BYTES = 1 << 20 };

/* What editors and web pages leave in a text unseen: a tab, a no-break space, a zero-width space, a byte order mark. */
static const char *const blanks[] = {"\t", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

/* A # within a word belongs to it, as in {lambda#1}. */
static void normalize(char *line)
{
    char *end = line;

    for (size_t index = 0; index < ARRAY_LENGTH(blanks); index++)
        for (char *blank = line; (blank = strstr(blank, blanks[index]));)
            memset(blank, ' ', strlen(blanks[index]));
    for (const char *next = line; *next; next++) {
        bool starts_word = end == line || end[-1] == ' ';

        if (starts_word && *next == '#')
            break;
        if (!starts_word || *next != ' ')
            *end++ = *next;
    }
    end -= end > line && end[-1] == ' ';
    *end = '\0';
}

bool lines_next(struct lines *lines)
{
    while (*lines->rest) {
        size_t length = strcspn(lines->rest, "\r\n");

        free(lines->line);
        lines->line = text_format("%.*s", (int)length, lines->rest);
        lines->number++;
        lines->rest += length;
        lines->rest += *lines->rest == '\r';
        lines->rest += *lines->rest == '\n';
        normalize(lines->line);
        if (*lines->line)
            return true;
    }
    return false;
}

void lines_deinit(struct lines *lines)
{
    free(lines->line);
}

bool line_take_keyword(const char **line, const char *keyword)
{
    size_t length = strlen(keyword);

    if (strncasecmp(*line, keyword, length) != 0 || (*line)[length] != ' ')
        return false;
    *line += length + 1;
    return true;
}

char *lines_read_file(const char *path, const char *contents, struct error *error)
{
    AUTO_FREE char *text = memory_allocate(MAX_FILE_BYTES + 1, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, MAX_FILE_BYTES, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (failure)
        error_set(error, "cannot read the %s in %s: %s; check the path", contents, path, strerror(failure));
    else if (strlen(text) != size)
        error_set(error, "%s is not plain text; save the %s as UTF-8", path, contents);
    else if (size == MAX_FILE_BYTES)
        error_set(error, "%s is too long to be a list of %s; check the path", path, contents);
    else
        return text_copy(text);
    return NULL;
}
