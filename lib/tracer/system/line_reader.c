#include "tracer/system/line_reader.h"

bool line_reader_open(struct line_reader *lines, const char *path)
{
    lines->descriptor = system_open(path);
    lines->position = 0;
    lines->size = 0;
    return lines->descriptor >= 0;
}

const char *line_reader_next(struct line_reader *lines)
{
    size_t length = 0;

    for (;;) {
        if (lines->position >= lines->size) {
            lines->position = 0;
            lines->size = system_call(SYS_read, lines->descriptor, lines->buffer, sizeof lines->buffer);
        }
        if (lines->size <= 0)
            return NULL;
        char character = lines->buffer[lines->position++];
        if (character == '\n')
            break;
        if (length < sizeof lines->line - 1)
            lines->line[length++] = character;
    }
    lines->line[length] = '\0';
    return lines->line;
}

void line_reader_close(struct line_reader *lines)
{
    system_close(lines->descriptor);
}
