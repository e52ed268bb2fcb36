#include "store/write/atomic_recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "store/format/file.h"
#include "store/format/sqlite.h"
#include "store/write/output_file.h"

static bool report_system_failure(const struct atomic_recording *file, struct error *error)
{
    return error_set(error, "cannot write %s: %s; choose another place with -o", file->database.path, strerror(errno));
}

bool atomic_recording_begin(struct atomic_recording *file, const char *path, struct error *error)
{
    uint32_t tag = 0;

    sqlite3_randomness(sizeof tag, &tag);
    /* With a folder in front, SQLite cannot take the name for a URI. */
    char *temporary_path = text_format("%s%s.partial-%08x", path[0] == '/' ? "" : "./", path, tag);
    int descriptor = open(temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_PRIVATE_MODE);

    *file = (struct atomic_recording){.database.path = path};
    if (descriptor < 0) {
        report_system_failure(file, error);
        free(temporary_path);
        return false;
    }
    close(descriptor);
    file->temporary_path = temporary_path;
    if (sqlite3_open_v2(temporary_path, &file->database.connection, SQLITE_OPEN_READWRITE, "unix-none") != SQLITE_OK)
        return database_report_write_failure(&file->database, error);
    return database_execute(
        &file->database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error);
}

bool atomic_recording_publish(struct atomic_recording *file, struct error *error)
{
    /* A network file system may report a full disk or quota only at the sync. */
    AUTO_CLOSE int descriptor = open(file->temporary_path, O_WRONLY | O_CLOEXEC);

    if (descriptor < 0 || fsync(descriptor) != 0)
        return report_system_failure(file, error);
    output_file_remove_companions(file->database.path);
    if (rename(file->temporary_path, file->database.path) != 0)
        return report_system_failure(file, error);
    free(file->temporary_path);
    file->temporary_path = NULL;
    return true;
}

void atomic_recording_deinit(struct atomic_recording *file)
{
    sqlite3_close_v2(file->database.connection);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    *file = (struct atomic_recording){0};
}
