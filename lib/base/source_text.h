/* One line of a source file, made fit to store and show. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns line `number`, from 1, of the `size` bytes of a file: as UTF-8, with no indentation, with its secrets hidden,
 * and cut if it is long. Returns NULL if that line is missing, blank or not text. The caller frees the result. */
char *source_text_extract(const char *contents, size_t size, uint32_t number);
