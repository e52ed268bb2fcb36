#include "store/write/output_file.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "store/format/file.h"
#include "store/format/schema.h"
#include "store/model.h"

bool destination_report_existing(const char *path, struct error *error)
{
    return error_set(error, "%s already exists; choose another file with -o, or replace it with --force", path);
}

bool destination_check(const char *path, bool replace, struct error *error)
{
    struct stat status;
    bool being_written = false;

    if (lstat(path, &status) != 0)
        return true;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; choose another file with -o", path);
    if (!replace)
        return destination_report_existing(path, error);
    file_inspect(path, &being_written, error);
    return !being_written || error_set(error, "%s is being written by a memtrackd; choose another file with -o", path);
}

void destination_remove_companions(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};

    for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
        AUTO_FREE char *companion = text_format("%s%s", path, suffixes[index]);

        unlink(companion);
    }
}

int destination_lay_out(sqlite3 *database)
{
    AUTO_FREE char *opening = text_format("PRAGMA synchronous = OFF; PRAGMA page_size = 16384;"
                                          "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY; BEGIN;"
                                          "PRAGMA application_id = %d; PRAGMA user_version = %d",
                                          STORE_APPLICATION_ID, STORE_FORMAT);
    int result = sqlite3_exec(database, opening, NULL, NULL, NULL);

    for (const char *const *table = schema_tables; *table && result == SQLITE_OK; table++)
        result = sqlite3_exec(database, *table, NULL, NULL, NULL);
    if (result == SQLITE_OK)
        result = schema_create_later_tables(database);
    return result == SQLITE_OK ? sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) : result;
}
