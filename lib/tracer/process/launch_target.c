#include "tracer/process/launch_target.h"

#include <limits.h>
#include <link.h>
#include <paths.h>
#include <string.h>

#include "tracer/system/strings.h"
#include "tracer/system/system.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

enum { MAX_INTERPRETERS = 4, START_SIZE = 256 };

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

const char *launch_target_find_path(struct launch_target target)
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
    const char *path = launch_target_find_path(target);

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
