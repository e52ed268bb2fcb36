#include "elf/source_path.h"

#include "base/text.h"

#define CURRENT "./"
#define PARENT "../"

static char *drop_current_directories(char *path)
{
    char *to = path;

    for (const char *from = path; *from;) {
        if ((to == path || to[-1] == '/') && text_starts_with(from, CURRENT))
            from += strlen(CURRENT) + strspn(from + strlen(CURRENT), "/");
        else if (to > path && to[-1] == '/' && *from == '/')
            from++;
        else
            *to++ = *from++;
    }
    *to = '\0';
    return path;
}

/* Only a leading ".." is resolved. A later one, as in a compiler's include paths, may follow a symbolic link. */
char *source_path_resolve(const char *directory, const char *file)
{
    AUTO_FREE char *prefix = directory && *directory ? text_format("%s/", directory) : NULL;

    /* Reproducible builds have a relative directory, which libdw has already put before some of the files. */
    if (!prefix || file[0] == '/' || text_starts_with(file, prefix))
        return drop_current_directories(text_format("%s", file));
    size_t length = strlen(drop_current_directories(prefix));
    while (length > 1 && text_starts_with(file, PARENT)) {
        const char *slash = memrchr(prefix, '/', length - 1);
        const char *last = slash ? slash + 1 : prefix;

        if (text_starts_with(last, PARENT))
            break;
        length = (size_t)(last - prefix);
        file += strlen(PARENT);
    }
    return drop_current_directories(text_format("%.*s%s", (int)length, prefix, file));
}
