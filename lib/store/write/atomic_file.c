#include "store/write/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "store/format/file.h"
#include "store/write/output_file.h"

bool draft_report_failure(const struct draft *draft, struct error *error)
{
    return file_report_write_failure(draft->database, draft->path, error);
}

bool draft_execute(struct draft *draft, const char *sql, struct error *error)
{
    return sqlite3_exec(draft->database, sql, NULL, NULL, NULL) == SQLITE_OK || draft_report_failure(draft, error);
}

static bool report_system_failure(const struct draft *draft, struct error *error)
{
    return error_set(error, "cannot write %s: %s; choose another place with -o", draft->path, strerror(errno));
}

bool draft_begin(struct draft *draft, const char *path, struct error *error)
{
    uint32_t tag = 0;

    sqlite3_randomness(sizeof tag, &tag);
    /* With a folder in front, SQLite cannot take it for a URI. */
    char *temporary_path = text_format("%s%s.partial-%08x", path[0] == '/' ? "" : "./", path, tag);
    int descriptor = open(temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_PRIVATE_MODE);

    *draft = (struct draft){.path = path};
    if (descriptor < 0) {
        report_system_failure(draft, error);
        free(temporary_path);
        return false;
    }
    close(descriptor);
    draft->temporary_path = temporary_path;
    if (sqlite3_open_v2(temporary_path, &draft->database, SQLITE_OPEN_READWRITE, "unix-none") != SQLITE_OK)
        return draft_report_failure(draft, error);
    return draft_execute(draft, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                         error);
}

bool draft_publish(struct draft *draft, struct error *error)
{
    /* A network file system may report a full disk or quota only at the sync. */
    AUTO_CLOSE int descriptor = open(draft->temporary_path, O_WRONLY | O_CLOEXEC);

    if (descriptor < 0 || fsync(descriptor) != 0)
        return report_system_failure(draft, error);
    destination_remove_companions(draft->path);
    if (rename(draft->temporary_path, draft->path) != 0)
        return report_system_failure(draft, error);
    free(draft->temporary_path);
    draft->temporary_path = NULL;
    return true;
}

void draft_deinit(struct draft *draft)
{
    sqlite3_close_v2(draft->database);
    if (draft->temporary_path)
        unlink(draft->temporary_path);
    free(draft->temporary_path);
    *draft = (struct draft){0};
}
