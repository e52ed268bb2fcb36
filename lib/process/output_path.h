/* The name of the recording: the default one, or -o with %h, %p and %r filled in. */
#pragma once

#include "base/error.h"

bool output_path_check(const char *pattern, struct error *error);
/* `pattern` is NULL or has passed output_path_check. `pid` is the recorded process. The caller frees the result. */
char *output_path_make(const char *pattern, const char *program, int32_t pid);
/* Adds the remedy to an error about the file, if it looks as if another rank has taken the name. */
void output_path_explain(const char *pattern, const char *path, int32_t pid, struct error *error);
