/* Decodes a code object's co_linetable, which gives the line of each instruction. A damaged table gives a wrong line,
 * but nothing outside it is ever read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A place in a table, from which the search for a later instruction can go on. Start with the code's first line. */
struct python_line_search {
    size_t position;
    int64_t instruction; /* the first one that the entry at `position` covers */
    int32_t line;
};

/* `instruction` is an index, not a byte offset. An instruction with no line gets the line of the one before it. */
int32_t python_find_line(struct python_line_search *search, const uint8_t *table, size_t size, unsigned minor,
                         int64_t instruction);
