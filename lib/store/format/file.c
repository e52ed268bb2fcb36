#include "store/format/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/memory.h"

/* Offsets into SQLite's file header, whose numbers are big-endian. */
enum {
    HEADER_PAGE_SIZE = 16,
    HEADER_WRITE_VERSION = 18,
    HEADER_PAGE_COUNT = 28,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    HEADER_SIZE = 100,
};

enum { WRITE_VERSION_WAL = 2 };

static const char sqlite_magic[] = "SQLite format 3";

static uint32_t read_big_endian(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;

    for (size_t index = 0; index < size; index++)
        number = number << 8 | bytes[index];
    return number;
}

bool file_check_format(const char *path, long format, struct error *error)
{
    if (format > STORE_FORMAT)
        return error_set(error,
                         "%s is in recording format %ld, newer than the format %d that this memtrack reads; "
                         "upgrade memtrack",
                         path, format, STORE_FORMAT);
    return format > 0 || error_set(error, "%s has no format number, so it is damaged; record again", path);
}

static bool check_header(const char *path, const uint8_t *header, size_t size, off_t file_size, struct error *error)
{
    if (size == 0)
        return error_set(error, "%s is empty; make a recording with 'memtrackd run -o FILE -- COMMAND'", path);
    if (memcmp(header, sqlite_magic, size < sizeof sqlite_magic ? size : sizeof sqlite_magic) != 0)
        return error_set(error, "%s is not a memtrack recording; name a file that memtrackd wrote", path);
    if (size == HEADER_SIZE && read_big_endian(header + HEADER_APPLICATION_ID, 4) != STORE_APPLICATION_ID)
        return error_set(error, "%s is a SQLite file but not a memtrack recording; name a file that memtrackd wrote",
                         path);
    /* In WAL mode a file may be shorter than its header says, since the newest pages may be in the log. */
    off_t expected =
        (off_t)read_big_endian(header + HEADER_PAGE_SIZE, 2) * read_big_endian(header + HEADER_PAGE_COUNT, 4);
    if (size < HEADER_SIZE || (header[HEADER_WRITE_VERSION] != WRITE_VERSION_WAL && file_size < expected))
        return error_set(error, "%s is truncated at %lld bytes; copy the whole file again", path, (long long)file_size);
    return file_check_format(path, read_big_endian(header + HEADER_USER_VERSION, 4), error);
}

/* A link that leads nowhere may be a recording that is staged on another machine; see write/local_staging.h. */
static bool report_unopened(const char *path, struct error *error)
{
    char target[PATH_MAX] = "";
    int failure = errno;

    if (failure == ENOENT && readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/" FILE_STAGING_PREFIX))
        return error_set(error,
                         "%s is a link to %s, which is not on this machine; wait until the recording is finished, or "
                         "read it on the host that the link names",
                         path, target);
    if (failure == EACCES && access(path, F_OK) == 0)
        return error_set(error,
                         "cannot open %s: %s; a recording is private to the user who made it, so read it as that user, "
                         "or have it handed over with 'sudo chown $USER %s*'",
                         path, strerror(failure), path);
    return error_set(error, "cannot open %s: %s; check the path and its permissions", path, strerror(failure));
}

bool file_inspect(const char *path, bool *being_written, struct error *error)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint8_t header[HEADER_SIZE] = {0};
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return report_unopened(path, error);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; name a file that memtrackd wrote", path);
    ssize_t size = pread(descriptor, header, sizeof header, 0);
    if (size < 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    *being_written = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return check_header(path, header, (size_t)size, status.st_size, error);
}
