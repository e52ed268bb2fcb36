/* A recording's warnings in words. The daemon writes one row for each process, and a reader wants to hear it once. */
#pragma once

#include "store/recording.h"

/* All zeros is empty. It owns the texts. */
struct warning_texts {
    char **items;
    size_t count;
    size_t capacity;
};

/* "pid 12 (python3 train.py): MESSAGE". The caller frees it. */
char *warning_describe(const struct recording *recording, const struct warning_row *row);

/* Adds the texts of some of the recording's warnings, in their order. Those that several processes have, with the same
 * words if not the same figures, become one: "each of 3 processes (pids 12, 13, 14): MESSAGE". */
void warning_texts_add_folded(struct warning_texts *texts, const struct recording *recording,
                              const struct warning_row *rows, size_t count);
void warning_texts_deinit(struct warning_texts *texts);
