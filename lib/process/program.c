#include "process/program.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/text.h"

enum { MAX_INTERPRETERS = 4, FIRST_LINE_SIZE = 256 };

static const char is_static[] = "it is linked statically, so it cannot load the tracer; link it dynamically";
static const char is_privileged[] = "it is setuid, setgid or has file capabilities, so the loader ignores LD_PRELOAD; "
                                    "run a plain copy of it, as the user that it needs";
static const char is_foreign[] = "it is a 32-bit program or for another architecture; build it for this one";
static const char uses_musl[] = "it uses musl, and the tracer needs glibc; build it against glibc";

static bool gains_privileges(const char *path)
{
    struct statvfs file_system;
    struct stat status;

    if (stat(path, &status) != 0 || (statvfs(path, &file_system) == 0 && (file_system.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static const char *elf_obstacle(int descriptor, const char *path, const ElfW(Ehdr) * header)
{
    extern const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier): the linker's name for our own header

    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] || header->e_machine != __ehdr_start.e_machine)
        return is_foreign;
    for (size_t index = 0; index < header->e_phnum; index++) {
        char loader[FIRST_LINE_SIZE] = "";
        ElfW(Phdr) segment;

        if (pread(descriptor, &segment, sizeof segment, (off_t)(header->e_phoff + index * sizeof segment)) !=
            sizeof segment)
            return NULL;
        if (segment.p_type != PT_INTERP)
            continue;
        bool is_read = pread(descriptor, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0;
        return is_read && strstr(loader, "ld-musl") ? uses_musl : NULL;
    }
    /* The loader itself has no PT_INTERP either, and can be run as a program. */
    const char *name = basename(path);
    return text_starts_with(name, "ld-") || strcmp(name, "ld.so") == 0 ? NULL : is_static;
}

const char *program_obstacle(const char *path)
{
    AUTO_FREE char *program = text_copy(path);

    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        struct stat status;
        union {
            char line[FIRST_LINE_SIZE];
            ElfW(Ehdr) header;
        } start = {""};

        if (stat(program, &status) != 0 || !S_ISREG(status.st_mode))
            return NULL;
        AUTO_CLOSE int descriptor = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        bool is_read = descriptor >= 0 && pread(descriptor, start.line, sizeof start.line - 1, 0) > 0;
        if (!is_read || memcmp(start.line, ELFMAG, SELFMAG) == 0) {
            const char *obstacle = is_read ? elf_obstacle(descriptor, program, &start.header) : NULL;

            return !obstacle && gains_privileges(program) ? is_privileged : obstacle;
        }
        if (!text_starts_with(start.line, "#!"))
            return NULL;
        const char *interpreter = start.line + strspn(start.line, "#! \t");
        free(program);
        program = text_format("%.*s", (int)strcspn(interpreter, " \t\n"), interpreter);
    }
    return NULL;
}

bool program_rejects_preload(const char *path)
{
    const char *obstacle = program_obstacle(path);

    return obstacle == is_foreign || obstacle == uses_musl;
}

const char *program_loading_obstacle(const char *path)
{
    AUTO_FREE char *real_path = realpath(path, NULL);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) header;

    if (pread(descriptor, &header, sizeof header, 0) != sizeof header)
        return NULL;
    return elf_obstacle(descriptor, real_path ? real_path : path, &header);
}
