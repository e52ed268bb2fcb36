/* Reading a file of /proc line by line, with no allocation. Only the start of a long line is kept. */
#pragma once

#include "tracer/system.h"

enum { LINES_BUFFER_SIZE = 1024, LINES_KEPT_SIZE = 256 };

struct lines {
    int descriptor;
    long position;
    long size;
    char buffer[LINES_BUFFER_SIZE];
    char line[LINES_KEPT_SIZE];
};

/* Sets errno on failure. */
bool lines_open(struct lines *lines, const char *path);
/* Returns NULL at the end. The text has no newline, and lasts until the next call. */
const char *lines_next(struct lines *lines);
void lines_close(struct lines *lines);
