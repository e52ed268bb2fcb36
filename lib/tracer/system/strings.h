/* The tracer's own string functions. strings.c also defines the functions of <string.h> that the tracer uses, hidden
 * from the program.
 *
 * The tracer cannot use libc's. A program or a sanitizer may replace them with versions that are not ready before its
 * constructors have run. And libc's clear the upper halves of the vector registers, which patched code may need. */
#pragma once

#include <stdint.h>

/* Writes the decimal digits, with no NUL, and returns their end. */
char *strings_put_number(char *text, uint64_t number);
/* The tracer's definition of a function of <string.h>, or NULL. */
void *strings_find_function(const char *name);
