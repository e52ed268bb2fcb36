/* The line of an instruction, from a code object's table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A place in a table, from which the search for a later instruction can go on. Start with the code's first line. */
struct line_search {
    size_t position;
    int64_t instruction; /* the first that the entry at `position` covers */
    int32_t line;
};

/* Instructions count in units of two bytes. One with no line has that of the last before it. */
int32_t python_find_line(struct line_search *search, const uint8_t *table, size_t size, unsigned minor,
                         int64_t instruction);
