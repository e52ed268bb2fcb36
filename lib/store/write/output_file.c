#include "store/write/output_file.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "store/format/file.h"

bool output_file_report_existing(const char *path, struct error *error)
{
    return error_set(error, "%s already exists; choose another file with -o, or replace it with --force", path);
}

bool output_file_check(const char *path, bool replace, struct error *error)
{
    struct stat status;
    bool being_written = false;

    if (lstat(path, &status) != 0)
        return true;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; choose another file with -o", path);
    if (!replace)
        return output_file_report_existing(path, error);
    file_inspect(path, &being_written, error);
    return !being_written || error_set(error, "%s is being written by a memtrackd; choose another file with -o", path);
}

void output_file_remove_companions(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};

    for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
        AUTO_FREE char *companion = text_format("%s%s", path, suffixes[index]);

        unlink(companion);
    }
}
