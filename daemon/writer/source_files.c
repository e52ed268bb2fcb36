#include "daemon/writer/source_files.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/source_text.h"
#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"
#include "process/spare_descriptors.h"

enum { LARGEST_FILE = 16 << 20, MOST_ANCESTORS = 64 };

static int64_t nanoseconds(struct timespec time)
{
    /* A file's owner can set any time, so this must not overflow. */
    const int64_t latest_second = INT64_MAX / NS_PER_SECOND - 1;

    if (time.tv_sec < 0 || time.tv_sec > latest_second)
        return time.tv_sec < 0 ? 0 : INT64_MAX;
    return (int64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

int64_t source_files_find_start(int32_t pid)
{
    enum { PARENT_FIELD = 4, FLAGS_FIELD = 9, START_FIELD = 22, FORKED_WITHOUT_EXEC = 0x40 };

    for (int generation = 0; generation < MOST_ANCESTORS; generation++) {
        AUTO_FREE char *line = proc_read(pid, "stat", NULL);

        if (!proc_stat_field(line, START_FIELD))
            break;
        if (strtoul(proc_stat_field(line, FLAGS_FIELD), NULL, DECIMAL) & FORKED_WITHOUT_EXEC) {
            pid = (int32_t)strtol(proc_stat_field(line, PARENT_FIELD), NULL, DECIMAL);
            continue;
        }
        /* The kernel rounds down to a tick. One is added, which is less time than a program takes to read its code. */
        int64_t ticks = strtoll(proc_stat_field(line, START_FIELD), NULL, DECIMAL) + 1;
        return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    }
    return 0;
}

/* If the process has ended, or the daemon may not look at it, the best guess is that both have the same. */
static bool differs_from_ours(const char *process_path, const char *our_path)
{
    struct stat theirs;
    struct stat ours;

    return stat(process_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
           (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

static char *read_folder(int32_t pid)
{
    AUTO_FREE char *link = text_format("/proc/%d/cwd", pid);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);

    return length > 0 && length < PATH_MAX ? text_format("%.*s", (int)length, path) : NULL;
}

void source_files_init(struct source_files *files, int32_t pid, const struct credentials *user, int64_t loaded_unix_ns)
{
    AUTO_FREE char *root = text_format("/proc/%d/root", pid);
    AUTO_FREE char *mounts = text_format("/proc/%d/ns/mnt", pid);

    *files = (struct source_files){
        .pid = pid, .loaded_unix_ns = loaded_unix_ns, .root = -1, .mounts = -1, .first_folder = read_folder(pid)};
    if (user)
        credentials_copy(&files->user, user);
    if (!differs_from_ours(root, "/") && !differs_from_ours(mounts, "/proc/self/ns/mnt"))
        return;
    if (spare_descriptors_are_free(2 * SPARE_DESCRIPTORS)) {
        files->root = open(root, O_PATH | O_CLOEXEC);
        files->mounts = open(mounts, O_RDONLY | O_CLOEXEC);
    }
    files->is_unreachable = files->root < 0;
}

/* Returns what follows -c. Python's own options come first. Those of one letter may be run together, and -X and -W take
 * a value. */
static char *find_command_text(const char *arguments, size_t size)
{
    const char *end = arguments + size;

    for (const char *next = arguments + strlen(arguments) + 1; next < end && *next == '-'; next += strlen(next) + 1) {
        const char *letter = next[1] == '-' ? "" : next + strcspn(next, "cmXW");
        const char *value = *letter ? letter + 1 : NULL;

        if (value && !*value) {
            next = value + 1;
            value = next;
        }
        if (*letter == 'm' || next >= end)
            break;
        if (*letter == 'c')
            return text_copy(value);
    }
    return NULL;
}

void source_files_follow_python(struct source_files *files)
{
    char *folder = read_folder(files->pid);

    if (folder) {
        free(files->latest_folder);
        files->latest_folder = folder;
    }
    if (files->has_read_command)
        return;
    size_t size = 0;
    AUTO_FREE char *arguments = proc_read(files->pid, "cmdline", &size);
    files->command_text = arguments ? find_command_text(arguments, size) : NULL;
    files->has_read_command = true;
}

void source_files_deinit(struct source_files *files)
{
    cleanup_close(&files->root);
    cleanup_close(&files->mounts);
    credentials_deinit(&files->user);
    free(files->first_folder);
    free(files->latest_folder);
    free(files->command_text);
}

/* A path is always opened under a root, even the daemon's own. Otherwise it could go through a link in /proc to a file
 * that only the daemon has open. */
static int open_path(const struct source_files *files, const char *path)
{
    AUTO_CLOSE int own_root = files->root < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
    int root = files->root < 0 ? own_root : files->root;

    return root >= 0 ? process_open_under(root, path, &files->user) : -1;
}

static int open_in(const struct source_files *files, const char *folder, const char *name)
{
    AUTO_FREE char *path = folder ? text_format("%s/%s", folder, name) : NULL;

    return path ? open_path(files, path) : -1;
}

/* The process may have opened the file in either of its working directories. If both have the name, this fails. */
static int open_relative(const struct source_files *files, const char *name)
{
    int first = open_in(files, files->first_folder, name);
    bool has_moved = !text_is_same(files->latest_folder, files->first_folder);
    int latest = has_moved ? open_in(files, files->latest_folder, name) : -1;

    if (first < 0 || latest < 0)
        return first < 0 ? latest : first;
    close(first);
    close(latest);
    return -1;
}

/* The time of the last change to a file's inode cannot be set back, and follows a rename too. */
static bool is_unchanged(const struct source_files *files, int descriptor, struct stat *status)
{
    return descriptor >= 0 && fstat(descriptor, status) == 0 && nanoseconds(status->st_ctim) <= files->loaded_unix_ns;
}

static bool is_older_than_binary(const struct source_files *files, const struct stat *source, const char *binary_path)
{
    AUTO_CLOSE int binary = binary_path ? open_path(files, binary_path) : -1;
    struct stat status;

    return is_unchanged(files, binary, &status) && nanoseconds(source->st_mtim) <= nanoseconds(status.st_mtim);
}

/* Files in /proc and /sys only look regular. Reading one may block, or have effects. */
static bool holds_data(int descriptor, const struct stat *status)
{
    struct statfs system;

    return status->st_size > 0 && status->st_size <= LARGEST_FILE && fstatfs(descriptor, &system) == 0 &&
           system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

/* All code that is compiled from a string is called <string>. It is the command's if no Python called it, or if the
 * command defines its function. */
static char *read_command(const struct source_files *files, const struct frame *frame, bool is_called_by_python)
{
    const char *command = files->command_text;
    AUTO_FREE char *definition = text_format("def %s(", frame->function ? frame->function : "");

    if (!command || strcmp(frame->file, "<string>") != 0 || (is_called_by_python && !strstr(command, definition)))
        return NULL;
    return source_text_extract(command, strlen(command), frame->line);
}

char *source_files_read(const struct source_files *files, const struct frame *frame, bool is_called_by_python)
{
    if (frame->python && *frame->file == '<')
        return read_command(files, frame, is_called_by_python);
    /* A relative path in debug information is relative to wherever the build ran. */
    if (files->is_unreachable || (!frame->python && *frame->file != '/'))
        return NULL;
    AUTO_CLOSE int descriptor = *frame->file == '/' ? open_path(files, frame->file) : open_relative(files, frame->file);
    struct stat status;
    if (!is_unchanged(files, descriptor, &status) || !holds_data(descriptor, &status) ||
        (!frame->python && !is_older_than_binary(files, &status, frame->module_path)))
        return NULL;
    size_t size = (size_t)status.st_size;
    AUTO_FREE char *contents = memory_allocate(size, 1);
    if (read(descriptor, contents, size) != (ssize_t)size || !is_unchanged(files, descriptor, &status))
        return NULL;
    return source_text_extract(contents, size, frame->line);
}
