#include "process/installation.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "wire/protocol.h"

/* The installed libdir, as seen from wherever the installed bindir is now. */
static char *relocated_library_folder(const char *program_folder)
{
    static const char bindir[] = INSTALLED_BINDIR "/";
    static const char libdir[] = INSTALLED_LIBDIR "/";
    AUTO_FREE char *folder = text_copy(program_folder);
    size_t common = 0;

    for (size_t index = 0; bindir[index] && bindir[index] == libdir[index]; index++)
        common = bindir[index] == '/' ? index + 1 : common;
    for (const char *slash = strchr(bindir + common, '/'); slash && strrchr(folder, '/');
         slash = strchr(slash + 1, '/'))
        *strrchr(folder, '/') = '\0';
    return text_format("%s/%s", folder, libdir + common);
}

char *installation_find_tracer(struct error *error)
{
    const char *chosen = getenv("MEMTRACK_LIBRARY");
    AUTO_FREE char *program_folder = realpath("/proc/self/exe", NULL);
    char *found = NULL;

    if (chosen) {
        found = realpath(chosen, NULL);
        if (!found)
            error_set(error, "MEMTRACK_LIBRARY names %s: %s; correct it or unset it", chosen, strerror(errno));
        return found;
    }
    if (program_folder)
        *strrchr(program_folder, '/') = '\0';
    AUTO_FREE char *relocated = program_folder ? relocated_library_folder(program_folder) : NULL;
    const char *const folders[] = {program_folder, relocated, INSTALLED_LIBDIR};
    for (size_t index = 0; index < ARRAY_LENGTH(folders) && !found; index++) {
        AUTO_FREE char *candidate = folders[index] ? text_format("%s/" WIRE_TRACER_NAME, folders[index]) : NULL;

        found = candidate ? realpath(candidate, NULL) : NULL;
    }
    if (!found)
        error_set(error, "cannot find " WIRE_TRACER_NAME " beside this program or in " INSTALLED_LIBDIR
                         "; run 'make install' again, or name the file in MEMTRACK_LIBRARY");
    return found;
}

char *installation_find_daemon(struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside = program ? text_format("%.*smemtrackd", (int)(basename(program) - program), program) : NULL;
    const char *path = beside && access(beside, X_OK) == 0 ? beside : INSTALLED_BINDIR "/memtrackd";

    if (access(path, X_OK) == 0)
        return text_copy(path);
    error_set(error, "cannot find memtrackd beside this program or in " INSTALLED_BINDIR "; run 'make install' again");
    return NULL;
}
