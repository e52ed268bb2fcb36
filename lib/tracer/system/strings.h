/* The tracer's own string functions. strings.c also defines those of <string.h> that the tracer uses, hidden from the
 * program.
 *
 * libc's will not do. A program or a sanitizer may replace them with some that are not ready before its constructors
 * have run, and libc's own clear the upper halves of the vector registers, which a patched function may still need. */
#pragma once

#include <stdint.h>

#include "wire/parse.h"

/* Writes the digits, with no NUL, and returns their end. */
char *strings_put_number(char *text, uint64_t number);
/* The tracer's definition of a function of <string.h>, or NULL. */
void *strings_find_function(const char *name);
