#include "doctor/search.h"

#include <ctype.h>
#include <gnu/lib-names.h>

#include "base/text.h"
#include "doctor/machine.h"

/* What $LIB stands for, which each distribution builds into its loader. */
static char *library_folder(const struct search *search)
{
    if (search->environment->traits.has_multiarch_folders)
        return text_format("lib/%s", machine_native().multiarch);
    return text_copy("lib64");
}

/* If `*text` begins with $NAME or ${NAME}, moves past that and returns true. */
static bool take_token(const char **text, const char *name)
{
    if (**text != '$')
        return false;
    bool has_braces = (*text)[1] == '{';
    const char *start = *text + strlen(has_braces ? "${" : "$");
    if (!text_starts_with(start, name))
        return false;
    const char *end = start + strlen(name);
    if (has_braces ? *end != '}' : isalnum((unsigned char)*end) || *end == '_')
        return false;
    *text = has_braces ? end + 1 : end;
    return true;
}

static char *expand(const struct search *search, const char *text, const struct requester *owner)
{
    const char *slash = owner ? strrchr(owner->path, '/') : NULL;
    const char *platform = search->environment->subfolders.platform;
    AUTO_FREE char *library = library_folder(search);
    char *result = text_copy("");

    while (*text) {
        int plain = 1 + (int)strcspn(text + 1, "$");

        if (slash && take_token(&text, "ORIGIN")) {
            text_append(&result, "", "%.*s", (int)(slash - owner->path), owner->path);
        } else if (take_token(&text, "LIB")) {
            text_append(&result, "", "%s", library);
        } else if (platform && take_token(&text, "PLATFORM")) {
            text_append(&result, "", "%s", platform);
        } else {
            text_append(&result, "", "%.*s", plain, text);
            text += plain;
        }
    }
    if (result[0] == '/')
        return result;
    AUTO_FREE char *relative = result;
    const char *folder = search->environment->folder;
    return text_format("%s%s%s", folder ? folder : ".", *relative ? "/" : "", relative);
}

/* The try_ functions return whether the search is over. */
static bool try_file(struct search *search, const char *path)
{
    struct file_error failure;

    search->object = elf_cache_open(search->elf_cache, search->environment->pid, path, &failure);
    if (search->object && search->object->is_program) {
        search->object = NULL;
        failure.fault = FILE_UNUSABLE;
        error_set(&failure.error, "%s is a program, not a library", path);
    }
    if (!search->object && failure.fault != FILE_ABSENT)
        text_append(&search->remarks, "; ", "%s", failure.error.message);
    if (search->object || failure.fault == FILE_UNUSABLE)
        search->path = text_copy(path);
    return search->path;
}

static bool try_folders(struct search *search, const char *name, const char *list, const char *separators,
                        const struct requester *owner, const char *source)
{
    AUTO_FREE char *copy = text_copy(list && *list ? list : NULL);
    AUTO_FREE char *folders = NULL;

    for (char *rest = copy; rest;) {
        AUTO_FREE char *folder = expand(search, strsep(&rest, separators), owner);

        text_append(&folders, ", ", "%s", folder);
        VECTOR_EACH (subfolder, &search->environment->subfolders.list) {
            AUTO_FREE char *path = text_format("%s%s/%s", folder, subfolder->name, name);

            if (try_file(search, path))
                return true;
        }
    }
    if (folders)
        text_append(&search->places, "; ", "%s (%s)", folders, source);
    return false;
}

static bool try_own_list(struct search *search, const char *name, const struct requester *owner, const char *list,
                         const char *kind)
{
    AUTO_FREE char *source = text_format("%s of %s", kind, basename(owner->path));

    return try_folders(search, name, list, ":", owner, source);
}

static bool is_in_default_folder(const char *path)
{
    return text_starts_with(path, "/lib") || text_starts_with(path, "/usr/lib");
}

static bool try_system(struct search *search, const char *name, bool skips_default_folders)
{
    AUTO_FREE char *library = library_folder(search);
    AUTO_FREE char *defaults =
        text_format("/%s:/usr/%s%s", library, library, strchr(library, '/') ? ":/lib:/usr/lib" : "");

    VECTOR_EACH (subfolder, &search->environment->subfolders.list) {
        for (size_t index = 0; index < search->environment->cache_entries; index++) {
            const char *path = environment_cached_path(search->environment, index, name, subfolder);

            if (path && !(skips_default_folders && is_in_default_folder(path)) && try_file(search, path))
                return true;
        }
    }
    text_append(&search->places, "; ", "/etc/ld.so.cache%s",
                skips_default_folders ? " (but not the system's folders, because of -z nodefaultlib)" : "");
    return !skips_default_folders && try_folders(search, name, defaults, ":", NULL, "the system's folders");
}

static bool try_all(struct search *search, const struct requester *requester, const char *name)
{
    const struct object *object = requester ? requester->object : NULL;
    const char *runpath = object ? object->runpath : NULL;
    const struct requester *program = NULL;

    for (const struct requester *owner = requester; owner; owner = owner->parent) {
        program = owner;
        if (!runpath && owner->object && try_own_list(search, name, owner, owner->object->rpath, "RPATH"))
            return true;
    }
    return try_folders(search, name, search->environment->library_path, ":;", program, "LD_LIBRARY_PATH") ||
           (runpath && try_own_list(search, name, requester, runpath, "RUNPATH")) ||
           try_system(search, name, object && object->skips_default_folders);
}

bool search_library(struct search *search, const struct requester *requester, const char *name)
{
    /* The loader is in the process already, and is never searched for. */
    if (strcmp(name, LD_SO) == 0) {
        search->places = text_format("%s (the program's interpreter)", search->environment->loader_path);
        try_file(search, search->environment->loader_path);
    } else if (strchr(name, '/')) {
        search->places = expand(search, name, requester);
        try_file(search, search->places);
    } else {
        try_all(search, requester, name);
    }
    return search->object;
}

void search_deinit(struct search *search)
{
    free(search->path);
    free(search->places);
    free(search->remarks);
}
