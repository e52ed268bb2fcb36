/* Reading a file of /proc line by line, with no allocation. Only the start of a long line is kept. */
#pragma once

#include "tracer/system/system.h"

enum { LINE_READER_BUFFER_SIZE = 1024, LINE_READER_KEPT_SIZE = 256 };

struct line_reader {
    int descriptor;
    long position;
    long size;
    char buffer[LINE_READER_BUFFER_SIZE];
    char line[LINE_READER_KEPT_SIZE];
};

/* Sets errno on failure. */
bool line_reader_open(struct line_reader *lines, const char *path);
/* Returns NULL at the end. The text has no newline, and lasts until the next call. */
const char *line_reader_next(struct line_reader *lines);
void line_reader_close(struct line_reader *lines);
