/* A process's command line, as the recording shows it: joined by spaces, and with its secrets hidden. */
#pragma once

#include <stddef.h>

/* `arguments` is `size` bytes in which each argument ends with a NUL, and one more NUL. The caller frees the result. */
char *command_line_format(const char *arguments, size_t size);
