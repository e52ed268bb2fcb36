#include "store/write/failure_reason.h"

#include <fcntl.h>

#include "store/format/database.h"
#include "store/format/file.h"

/* The only row of a table ends where its root page does. */
static const char locate[] = "SELECT rootpage * page_size - length(CAST(reason AS BLOB)), reason"
                             " FROM last_word, sqlite_master, pragma_page_size WHERE name = 'last_word'";

static bool read_place(sqlite3_stmt *row, void *context)
{
    struct last_word *word = context;
    off_t offset = sqlite3_column_int64(row, 0);
    struct cursor reason = column_blob(row, 1);
    char found[LAST_WORD_SIZE];
    size_t size = sizeof found;

    if (cursor_left(&reason) != size || pread(word->file, found, size, offset) != (ssize_t)size ||
        memcmp(found, reason.next, size) != 0)
        return true;
    while (size && found[size - 1] == ' ')
        size--;
    memcpy(word->earlier, found, size);
    word->offset = offset;
    return true;
}

void last_word_init(struct last_word *word, const char *path)
{
    struct error ignored;
    struct recording recording = {.path = path, .database = file_connect(path, SQLITE_OPEN_READONLY, &ignored)};

    *word = (struct last_word){.file = open(path, O_RDWR | O_CLOEXEC)};
    if (recording.database)
        select_rows(&recording, locate, 0, read_place, word, &ignored);
    sqlite3_close(recording.database);
}

void last_word_put(const struct last_word *word, const char *reason)
{
    char text[LAST_WORD_SIZE];

    memset(text, ' ', sizeof text);
    memcpy(text, reason, strnlen(reason, sizeof text));
    if (word->offset)
        (void)!pwrite(word->file, text, sizeof text, word->offset);
}
