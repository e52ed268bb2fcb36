/* A recording's warnings in words. The daemon writes a row for each process, but the user should see each once. */
#pragma once

#include "store/recording.h"

/* All zeros is empty. It owns the texts. */
struct warning_texts {
    VECTOR(char *);
};

/* Returns a text such as "pid 12 (python3 train.py): MESSAGE", which the caller frees. */
char *warning_describe(const struct recording *recording, const struct warning_row *row);

/* Adds the texts of some of the recording's warnings, in their order. Warnings of several processes that differ at
 * most in their digits become one: "each of 3 processes (pids 12, 13, 14): MESSAGE". */
void warning_texts_add_folded(struct warning_texts *texts, const struct recording *recording,
                              const struct warning_row *rows, size_t count);
void warning_texts_deinit(struct warning_texts *texts);
