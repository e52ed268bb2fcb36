#include "client/export/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"

static const char *volatile unfinished;

static void remove_unfinished(void)
{
    if (unfinished)
        unlink(unfinished);
}

static void end_by_signal(int number)
{
    remove_unfinished();
    raise(number);
}

static void guard_against_endings(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    struct sigaction action = {.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND};
    struct sigaction previous;

    for (size_t index = 0; index < ARRAY_LENGTH(signals); index++)
        if (sigaction(signals[index], NULL, &previous) == 0 && previous.sa_handler == SIG_DFL)
            sigaction(signals[index], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a write past the size limit fails, and does not end the program */
    atexit(remove_unfinished);
}

static bool is_part_of_recording(const struct stat *file, const char *source)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    AUTO_FREE char *real = realpath(source, NULL);

    for (size_t index = 0; index < ARRAY_LENGTH(suffixes); index++) {
        AUTO_FREE char *path = text_format("%s%s", real ? real : source, suffixes[index]);
        struct stat part;

        if (stat(path, &part) == 0 && part.st_dev == file->st_dev && part.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static bool report_existing(const struct atomic_file *output, struct error *error)
{
    return error_set(error, "%s already exists; choose another name, or add --force to replace it", output->path);
}

static bool report_failure(const struct atomic_file *output, struct error *error)
{
    return error_set(error, "cannot write %s: %s; choose another place with -o", output->path,
                     errno ? strerror(errno) : "some of it was lost");
}

/* An export is made to be shared, so it gets the usual permissions, but never more than a file that it replaces had. */
static mode_t choose_mode(const char *target)
{
    struct stat replaced;
    mode_t mask = umask(0);

    umask(mask);
    if (stat(target, &replaced) == 0)
        mask |= ~replaced.st_mode & (S_IRWXG | S_IRWXO);
    return DEFFILEMODE & ~mask;
}

static bool open_temporary(struct atomic_file *output, struct error *error)
{
    const char *name = basename(output->target);
    AUTO_FREE char *path = text_format("%.*s.memtrack-XXXXXX", (int)(name - output->target), output->target);

    guard_against_endings();
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return report_failure(output, error);
    output->temporary = text_copy(path);
    unfinished = output->temporary;
    fchmod(descriptor, choose_mode(output->target));
    output->stream = fdopen(descriptor, "w");
    if (output->stream)
        return true;
    close(descriptor);
    return report_failure(output, error);
}

bool atomic_file_open(struct atomic_file *output, const char *source, struct error *error)
{
    bool is_standard = strcmp(output->path, "-") == 0;
    struct stat status;
    bool exists = (is_standard ? fstat(STDOUT_FILENO, &status) : stat(output->path, &status)) == 0;

    if (exists && is_part_of_recording(&status, source))
        return error_set(error, "%s is the recording itself; choose another name with -o",
                         is_standard ? "standard output" : output->path);
    if (is_standard || (exists && !S_ISREG(status.st_mode))) {
        output->stream = is_standard ? fdopen(dup(STDOUT_FILENO), "w") : fopen(output->path, "we");
        return output->stream || report_failure(output, error);
    }
    if (!output->replaces && lstat(output->path, &status) == 0)
        return report_existing(output, error);
    output->target = realpath(output->path, NULL);
    if (!output->target)
        output->target = text_copy(output->path);
    return open_temporary(output, error);
}

/* Renames a file unless `to` exists. NFS lacks RENAME_NOREPLACE, but link also fails if the name is taken. */
static bool move_unless_taken(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EEXIST && link(from, to) == 0)
        return unlink(from) == 0;
    /* Some file systems in user space have neither RENAME_NOREPLACE nor links. */
    if (errno != EEXIST && access(to, F_OK) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

bool atomic_file_commit(struct atomic_file *output, struct error *error)
{
    FILE *stream = output->stream;

    if (fflush(stream) != 0 || ferror(stream))
        return report_failure(output, error);
    output->stream = NULL;
    if (fclose(stream) != 0)
        return report_failure(output, error);
    if (!output->temporary)
        return true;
    if (output->replaces ? rename(output->temporary, output->target) != 0
                         : !move_unless_taken(output->temporary, output->target))
        return errno == EEXIST ? report_existing(output, error) : report_failure(output, error);
    unfinished = NULL;
    return true;
}

void atomic_file_deinit(struct atomic_file *output)
{
    if (output->stream)
        fclose(output->stream);
    remove_unfinished();
    unfinished = NULL;
    free(output->temporary);
    free(output->target);
}
