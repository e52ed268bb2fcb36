#include "tracer/process/launch.h"

#include <limits.h>
#include <paths.h>
#include <string.h>

#include "tracer/lifecycle/forks.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/system/strings.h"
#include "tracer/transport/transport.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

enum { MAX_INTERPRETERS = 4, START_SIZE = 256 };

/* Both buffers are guarded by the lock. */
static char candidate[PATH_MAX];
static union {
    char text[START_SIZE];
    ElfW(Ehdr) header;
} start;

static const char *search_path(const char *name)
{
    const char *folders = system_find_variable(environ, "PATH");
    size_t name_size = strlen(name) + 1;

    if (strchr(name, '/'))
        return name;
    for (folders = folders ? folders : _PATH_DEFPATH; *folders;) {
        size_t length = strcspn(folders, ":");

        if (length && length + 1 + name_size <= sizeof candidate) {
            memcpy(candidate, folders, length);
            candidate[length] = '/';
            memcpy(candidate + length + 1, name, name_size);
            if (system_call(SYS_faccessat, AT_FDCWD, candidate, X_OK) == 0)
                return candidate;
        }
        folders += folders[length] ? length + 1 : length;
    }
    return name;
}

static const char *follow_descriptor(int folder, const char *path)
{
    char link[sizeof DESCRIPTOR_FOLDER "4294967295"];

    *strings_put_number(stpcpy(link, DESCRIPTOR_FOLDER), (unsigned)folder) = '\0';
    long length = system_call(SYS_readlinkat, AT_FDCWD, link, candidate, sizeof candidate);
    if (length <= 0 || (size_t)length + 1 + strlen(path) >= sizeof candidate)
        return path;
    if (*path)
        candidate[length++] = '/';
    stpcpy(candidate + length, path);
    return candidate;
}

static const char *find_path(struct launch_target target)
{
    if (target.search)
        return search_path(target.path);
    return target.folder == AT_FDCWD || *target.path == '/' ? target.path
                                                            : follow_descriptor(target.folder, target.path);
}

/* Returns -1 for anything but a regular file, since opening a device or a FIFO can have side effects. */
static int open_program(const char *path)
{
    struct stat status;

    return system_stat(AT_FDCWD, path, &status) && S_ISREG(status.st_mode) ? system_open(path) : -1;
}

static bool read_start(int descriptor, uint64_t offset)
{
    memset(&start, 0, sizeof start);
    return system_call(SYS_pread64, descriptor, start.text, sizeof start.text - 1, offset) > 0;
}

static bool uses_musl(int descriptor)
{
    ElfW(Ehdr) header = start.header;
    ElfW(Phdr) segment;

    for (size_t index = 0; index < header.e_phnum; index++) {
        if (system_call(SYS_pread64, descriptor, &segment, sizeof segment, header.e_phoff + index * sizeof segment) !=
            sizeof segment)
            return false;
        if (segment.p_type == PT_INTERP)
            return read_start(descriptor, segment.p_offset) && strstr(start.text, "ld-musl");
    }
    return false;
}

bool launch_target_is_foreign(struct launch_target target)
{
    const char *path = find_path(target);

    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        int descriptor = open_program(path);

        if (descriptor < 0)
            return false;
        bool is_elf = read_start(descriptor, 0) && memcmp(start.text, ELFMAG, SELFMAG) == 0;
        bool is_foreign = is_elf && (start.header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
                                     start.header.e_machine != __ehdr_start.e_machine || uses_musl(descriptor));
        system_close(descriptor);
        if (is_elf || memcmp(start.text, "#!", strlen("#!")) != 0)
            return is_foreign;
        char *interpreter = start.text + strlen("#!");
        while (*interpreter == ' ' || *interpreter == '\t')
            interpreter++;
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return false;
}

void launch_note(int32_t pid, struct launch_target target, enum wire_inheritance inheritance)
{
    static char program_path[PATH_MAX]; /* under the lock */
    KEEP_ERRNO;

    if (!target.path || !forks_ensure_session() || (!session.follows_children && pid != session.pid))
        return;
    struct wire_launch launch = {pid, inheritance};
    HOLD_LOCK;
    size_t length = system_absolute_path(find_path(target), program_path, sizeof program_path);
    record_note(WIRE_LAUNCH, &launch, sizeof launch, program_path, length);
}

void launch_before_exec(struct launch_target target, enum wire_inheritance inheritance)
{
    if (!forks_ensure_session())
        return;
    if (system_pid() == session.pid)
        transport_flush_early(true);
    launch_note(system_pid(), target, inheritance);
}

void launch_after_failed_exec(void)
{
    KEEP_ERRNO;

    if (!forks_ensure_session())
        return;
    record_number(WIRE_LAUNCH_FAILED, (uint64_t)system_pid());
    if (system_pid() == session.pid)
        transport_flush_early(false);
}
