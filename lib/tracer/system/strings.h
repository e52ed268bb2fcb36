/* The tracer's own string functions. strings.c also defines those of <string.h> that the tracer uses, hidden from the
 * program.
 *
 * libc's will not do. A program or a sanitizer may replace them with some that are not ready before its constructors
 * have run, and libc's own clear the upper halves of the vector registers, which a patched function may still need. */
#pragma once

#include <stdint.h>

/* Reads digits in base 10 or 16, and moves `*text` past them. It stops before a digit that would overflow. */
uint64_t strings_parse_number(const char **text, unsigned base);
/* Writes the digits, with no NUL, and returns their end. */
char *strings_put_number(char *text, uint64_t number);
/* The tracer's definition of a function of <string.h>, or NULL. */
void *strings_find_function(const char *name);
