/* Why a daemon could not finish its recording. It may be out of disk space, memory or descriptors by then, so the
 * reason goes past SQLite: one write puts it over the blanks in the table `last_word`. SQLite itself never changes that
 * table's page, so the log has no newer copy of it. */
#pragma once

#include <sys/types.h>

enum { LAST_WORD_SIZE = 400 };
#define LAST_WORD_BLANK_ROW "INSERT INTO last_word VALUES(printf('%400s', ''))"

struct last_word {
    int file;     /* never closed, which would drop SQLite's locks */
    off_t offset; /* 0 if the blanks are not where they were written, as in a file that was edited */
    char earlier[LAST_WORD_SIZE + 1]; /* what a daemon before this one left, or "" */
};

/* For the process that writes `path`. */
void last_word_init(struct last_word *word, const char *path);
/* Takes no memory, and may be called from a signal handler. An empty reason takes the last word back. */
void last_word_put(const struct last_word *word, const char *reason);
