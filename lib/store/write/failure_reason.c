#include "store/write/failure_reason.h"

#include <fcntl.h>

#include "store/format/sqlite.h"

/* The only row of a table ends where the table's root page does. */
static const char locate[] = "SELECT rootpage * page_size - length(CAST(reason AS BLOB)), reason"
                             " FROM last_word, sqlite_master, pragma_page_size WHERE name = 'last_word'";

/* Trusts the offset only if the file has the row's very text there. */
static bool read_place(sqlite3_stmt *row, void *context)
{
    struct failure_reason *reason = context;
    off_t offset = column_i64(row, 0);
    struct cursor stored = column_blob(row, 1);
    char found[FAILURE_REASON_SIZE];
    size_t size = sizeof found;

    if (cursor_left(&stored) != size || pread(reason->file, found, size, offset) != (ssize_t)size ||
        memcmp(found, stored.next, size) != 0)
        return true;
    while (size && found[size - 1] == ' ')
        size--;
    memcpy(reason->earlier, found, size);
    reason->offset = offset;
    return true;
}

void failure_reason_init(struct failure_reason *reason, const char *path)
{
    struct database database;
    struct error ignored;

    *reason = (struct failure_reason){.file = open(path, O_RDWR | O_CLOEXEC)};
    if (database_open(&database, path, SQLITE_OPEN_READONLY, &ignored))
        database_select(&database, locate, 0, read_place, reason, &ignored);
    sqlite3_close(database.connection);
}

void failure_reason_put(const struct failure_reason *reason, const char *text)
{
    char padded[FAILURE_REASON_SIZE];

    memset(padded, ' ', sizeof padded);
    memcpy(padded, text, strnlen(text, sizeof padded));
    if (reason->offset)
        (void)!pwrite(reason->file, padded, sizeof padded, reason->offset);
}
