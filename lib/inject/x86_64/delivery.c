#include "inject/x86_64/delivery.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "process/files.h"
#include "wire/clock.h"
#include "wire/injection.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10
#endif

enum { COPY_MODE = 0700, REASON_SIZE = 512 };

/* For a process with no /proc, where a memfd has no name. */
static const char *const temporary_folders[] = {"/tmp", "/dev/shm", "/var/tmp", "/run", ".", ""};

static bool sees_same_file(const struct loan *loan, const char *path)
{
    AUTO_CLOSE int theirs = process_open_path(loan->target->view, path, NULL);
    struct stat their_status;
    struct stat status;

    return stat(path, &status) == 0 && fstat(theirs, &their_status) == 0 && status.st_dev == their_status.st_dev &&
           status.st_ino == their_status.st_ino;
}

/* Writing past this limit would leave SIGXFSZ pending. */
static bool may_write(struct loan *loan, off_t size)
{
    struct rlimit limit = {0};

    return LOAN_SYSCALL(loan, SYS_prlimit64, 0, RLIMIT_FSIZE, 0, loan->scratch) == 0 &&
           target_read(loan->target, loan->scratch, &limit, sizeof limit) && limit.rlim_cur >= (rlim_t)size;
}

/* The process does the writing, so a copy is made with its rights and in its view of the file system. Closes `copy`
 * on failure. */
static int fill(struct loan *loan, int copy, const char *path)
{
    AUTO_CLOSE int original = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *piece = memory_resize(NULL, LOAN_SCRATCH_SIZE, 1);
    struct stat status;
    ssize_t size = -1;

    if (copy < 0)
        return -1;
    if (fstat(original, &status) == 0 && may_write(loan, status.st_size))
        while ((size = read(original, piece, LOAN_SCRATCH_SIZE)) > 0 &&
               target_write(loan->target, loan->scratch, piece, (size_t)size) &&
               LOAN_SYSCALL(loan, SYS_write, copy, loan->scratch, size) == size)
            ;
    if (size == 0)
        return copy;
    loan_close(loan);
    return -1;
}

static int copy_to_memory(struct loan *loan, const char *path)
{
    uint64_t name = loan_put_text(loan, basename(path));
    int copy = LOAN_OPEN(loan, SYS_memfd_create, name, MFD_CLOEXEC | MFD_EXEC);

    return fill(loan, copy >= 0 ? copy : LOAN_OPEN(loan, SYS_memfd_create, name, MFD_CLOEXEC), path);
}

int delivery_open(struct loan *loan, const char *path)
{
    int descriptor = -1;

    if (sees_same_file(loan, path))
        descriptor = LOAN_OPEN(loan, SYS_openat, AT_FDCWD, loan_put_text(loan, path), O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 ? descriptor : copy_to_memory(loan, path);
}

/* Returns the handle, or 0. Asking for the reason also keeps the program from finding it later.
 * Global scope lets the program look up memtrack_mark; libc comes first for all else that the tracer exports. */
static uint64_t load(struct loan *loan, const char *path, char reason[REASON_SIZE])
{
    int64_t handle = LOAN_CALL(loan, loan->functions.dlopen, loan_put_text(loan, path), RTLD_NOW | RTLD_GLOBAL);

    if (handle > 0)
        return (uint64_t)handle;
    if (!loan->functions.dlerror) {
        snprintf(reason, REASON_SIZE, "a glibc this old does not say why");
        return 0;
    }
    int64_t text = LOAN_CALL(loan, loan->functions.dlerror, 0);
    char found[REASON_SIZE] = "";
    if (text > 0 && pread(loan->target->memory, found, sizeof found - 1, text) > 0 &&
        (!*reason || strstr(reason, "cannot open shared object")))
        memcpy(reason, found, sizeof found);
    return 0;
}

/* The loader remembers the name. This spelling keeps it from meaning the tracer when the program opens a memfd of its
 * own with the same number. */
static uint64_t load_from_memory(struct loan *loan, const char *path, char reason[REASON_SIZE])
{
    int copy = copy_to_memory(loan, path);
    AUTO_FREE char *name = text_format("/proc/thread-self/fd/./%d", copy);
    uint64_t handle = copy < 0 ? 0 : load(loan, name, reason);

    loan_close(loan);
    return handle;
}

static uint64_t load_from_folder(struct loan *loan, const char *path, const char *folder, char reason[REASON_SIZE])
{
    AUTO_FREE char *name = text_format("%s/libmemtrack-%" PRIx64 ".so", folder, wire_monotonic_ns());
    int copy = LOAN_OPEN(loan, SYS_openat, AT_FDCWD, loan_put_text(loan, name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         COPY_MODE);
    uint64_t handle = 0;

    if (copy < 0)
        return 0;
    if (fill(loan, copy, path) >= 0) {
        loan_close(loan);
        handle = load(loan, name, reason);
    }
    LOAN_SYSCALL(loan, SYS_unlinkat, AT_FDCWD, loan_put_text(loan, name), 0);
    return handle;
}

/* A handle is the module's link map. */
static uint64_t find_entry(const struct loan *loan, uint64_t handle)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};
    struct link_map entry;

    if (!target_read(loan->target, handle, &entry, sizeof entry) ||
        !code_image_init_memory(&image, loan->target->memory, entry.l_addr))
        return 0;
    uint64_t address = code_image_find_export(&image, WIRE_ENTRY_NAME);
    return address ? image.bias + address : 0;
}

static const char *find_remedy(const char *reason)
{
    if (strstr(reason, "GLIBC_"))
        return "build memtrack against a glibc as old as its own";
    if (strstr(reason, strerror(EMFILE)) || strstr(reason, strerror(ENOMEM)) || strstr(reason, "out of memory") ||
        strstr(reason, "cannot map zero-fill"))
        return "raise its limits";
    if (strstr(reason, "failed to map segment"))
        return "raise its limits, or start it with 'memtrackd run' instead";
    return "start it with 'memtrackd run' instead";
}

uint64_t delivery_load_tracer(struct loan *loan, const char *path, struct error *error)
{
    char reason[REASON_SIZE] = "";
    uint64_t handle = sees_same_file(loan, path) ? load(loan, path, reason) : 0;

    if (!handle)
        handle = load_from_memory(loan, path, reason);
    for (size_t index = 0; !handle && index < ARRAY_LENGTH(temporary_folders); index++)
        handle = load_from_folder(loan, path, temporary_folders[index], reason);
    uint64_t entry = handle ? find_entry(loan, handle) : 0;
    if (handle && !entry)
        error_set(error, "%s is not a tracer that can attach; use the one that came with this memtrack", path);
    else if (!handle)
        error_set(error, "it cannot load the tracer (%s); %s", *reason ? reason : "no copy of it could be made",
                  find_remedy(reason));
    return entry;
}
