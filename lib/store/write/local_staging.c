#include "store/write/local_staging.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include "store/format/file.h"
#include "store/format/sqlite.h"
#include "store/write/atomic_recording.h"
#include "store/write/output_file.h"

static const struct file_system {
    const char *name;
    uint32_t magic;
    bool may_be_local; /* a container's or a sandbox's own disk is often one of these */
} remote_systems[] = {
    {"NFS", 0x6969, false},        {"SMB", 0x517b, false},       {"SMB", 0xfe534d42, false},
    {"SMB", 0xff534d42, false},    {"Lustre", 0xbd00bd0, false}, {"GPFS", 0x47504653, false},
    {"BeeGFS", 0x19830326, false}, {"CephFS", 0xc36400, false},  {"WekaFS", 0x18031977, false},
    {"PanFS", 0xaad7aaea, false},  {"AFS", 0x5346414f, false},   {"AFS", 0x6b414653, false},
    {"GFS2", 0x1161970, false},    {"OCFS2", 0x7461636f, false}, {"Coda", 0x73757245, false},
    {"FUSE", 0x65735546, true},    {"9P", 0x1021997, true},
};

/* Returns NULL if `path` is on a local file system. */
static const struct file_system *find_remote_system(const char *path)
{
    struct statfs status;

    if (statfs(path, &status) != 0)
        return NULL;
    for (size_t index = 0; index < ARRAY_LENGTH(remote_systems); index++)
        if (remote_systems[index].magic == (uint32_t)status.f_type)
            return &remote_systems[index];
    return NULL;
}

/* /tmp comes last: it is often in memory, which counts towards a job's limit and is lost at a restart. */
static const char *find_local_folder(void)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};

    for (size_t index = 0; index < ARRAY_LENGTH(folders); index++)
        if (folders[index] && folders[index][0] == '/' && eaccess(folders[index], W_OK | X_OK) == 0 &&
            !find_remote_system(folders[index]))
            return folders[index];
    return NULL;
}

/* Returns the name of the network file system at `path`, or NULL if a recording can be written there directly. */
static const char *find_unsafe_system(const char *path)
{
    const struct file_system *system = find_remote_system(path);

    return system && (!system->may_be_local || find_local_folder()) ? system->name : NULL;
}

bool local_staging_check_reopening(const char *path, struct error *error)
{
    const char *system = find_unsafe_system(path);

    return !system || error_set(error,
                                "%s is on a network file system (%s), where it cannot be added to safely; choose a new "
                                "file with -o and join the two with 'memtrack merge', or move it to a local disk",
                                path, system);
}

/* The folder is named after the host, so that the link tells a user on another machine where the recording is. */
static bool make_folder(struct local_staging *staging, const char *system, struct error *error)
{
    const char *parent = find_local_folder();
    const char *slash = strrchr(staging->destination, '/');
    struct utsname machine = {0};

    if (!parent)
        return error_set(error,
                         "%s is on a network file system (%s), and there is no local folder to record in first; set "
                         "TMPDIR to one, such as /dev/shm, or choose a local file with -o",
                         staging->destination, system);
    uname(&machine);
    staging->folder = text_format("%s/" FILE_STAGING_PREFIX "%s.XXXXXX", parent, machine.nodename);
    if (!mkdtemp(staging->folder))
        return error_set(error, "cannot make a folder in %s: %s; set TMPDIR to another", parent, strerror(errno));
    staging->path = text_format("%s/%s", staging->folder, slash ? slash + 1 : staging->destination);
    return true;
}

static bool make_link(const struct local_staging *staging, const char *system, struct error *error)
{
    if (symlink(staging->path, staging->destination) == 0)
        return true;
    if (errno == EEXIST)
        return output_file_report_existing(staging->destination, error);
    return error_set(error,
                     "cannot create %s, which is on a network file system (%s) and so begins as a link: %s; choose a "
                     "local file with -o, and copy it afterwards",
                     staging->destination, system, strerror(errno));
}

static void remove_local_files(const struct local_staging *staging)
{
    store_writer_remove_file(staging->path);
    rmdir(staging->folder);
}

struct store_writer *local_staging_create_writer(struct local_staging *staging, const char *path, bool replace,
                                                 struct error *error)
{
    AUTO_FREE char *copy = text_copy(path);
    const char *system = find_unsafe_system(dirname(copy));

    staging->destination = path;
    if (!system)
        return store_writer_create(path, replace, error);
    if (!output_file_check(path, replace, error) || !make_folder(staging, system, error))
        return NULL;
    struct store_writer *writer = store_writer_create(staging->path, false, error);
    if (writer && replace)
        store_writer_remove_file(path);
    if (writer && make_link(staging, system, error))
        return writer;
    if (writer)
        store_writer_close(writer);
    remove_local_files(staging);
    return NULL;
}

/* A memtrackd on another machine may have replaced the link under --force, since it cannot see our lock. */
static bool check_link(const struct local_staging *staging, struct error *error)
{
    char target[PATH_MAX] = "";

    if (readlink(staging->destination, target, sizeof target - 1) < 0 && errno == ENOENT)
        return true;
    return strcmp(target, staging->path) == 0 ||
           error_set(error, "%s was replaced by another file while it was being recorded", staging->destination);
}

/* Copies through SQLite, since a reader that is still connected keeps part of the recording in the log. */
static bool copy_database(const struct local_staging *staging, const struct database *copy, struct error *error)
{
    struct database local;

    if (!database_open(&local, staging->path, SQLITE_OPEN_READONLY, error))
        return false;
    sqlite3_backup *backup = sqlite3_backup_init(copy->connection, "main", local.connection, "main");
    bool copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    sqlite3_backup_finish(backup);
    sqlite3_close(local.connection);
    if (!copied)
        return database_report_write_failure(copy, error);
    /* The copy is in WAL mode if the original is, and SQLite notices that only when it reads. */
    return database_execute(copy, "SELECT count(*) FROM recording; PRAGMA journal_mode = OFF", error);
}

bool local_staging_deliver(const struct local_staging *staging, struct error *error)
{
    CLEANUP(atomic_recording_deinit) struct atomic_recording copy = {0};

    if (!staging->path)
        return true;
    if (!atomic_recording_begin(&copy, staging->destination, error) || !copy_database(staging, &copy.database, error) ||
        !check_link(staging, error) || !atomic_recording_publish(&copy, error))
        return error_prefix(error, "the recording stays in %s on this machine, so copy it from there: ", staging->path);
    remove_local_files(staging);
    return true;
}

void local_staging_discard(const struct local_staging *staging)
{
    if (!staging->path)
        return;
    unlink(staging->destination);
    remove_local_files(staging);
}
