#include "doctor/allocator_choice.h"

#include "base/text.h"
#include "doctor/rules.h"
#include "doctor/search.h"

static char *check_found(const struct search *search, struct error *error)
{
    const struct object *object = search->object;

    if (!object || !search->path)
        error_set(error, "%s; name a shared library that defines malloc and free", search->remarks);
    else if (object_is_tracer(object) || !object_find_export(object, "malloc", NULL) ||
             !object_find_export(object, "free", NULL))
        error_set(error, "%s is not an allocator; name a shared library that defines malloc and free", search->path);
    else if (strpbrk(search->path, " :"))
        error_set(error, "LD_PRELOAD cannot hold the space or colon in %s; link to the file from another path",
                  search->path);
    else
        return text_copy(search->path);
    return NULL;
}

static char *find_known(struct search setup, const struct requester *program, const struct rule_section *allocator,
                        struct error *error)
{
    const struct section_entry *files = section_get(allocator, "files");

    VECTOR_EACH (name, &files->words) {
        CLEANUP(search_deinit) struct search search = setup;

        search_library(&search, program, *name);
        if (search.path)
            return check_found(&search, error);
    }
    error_set(error,
              "%s is not on the loader's search path; install it (on Debian: apt-get install %s), or give its path",
              allocator->name, section_get(allocator, "package")->text);
    return NULL;
}

static char *find_file(struct search setup, const struct requester *program, const char *choice, struct error *error)
{
    AUTO_FREE char *name = text_format("%s%s", !strchr(choice, '/') && access(choice, F_OK) == 0 ? "./" : "", choice);
    CLEANUP(search_deinit) struct search search = setup;
    AUTO_FREE char *known = NULL;

    search_library(&search, program, name);
    if (search.path || search.remarks)
        return check_found(&search, error);
    VECTOR_EACH (section, doctor_rules())
        if (section->kind == SECTION_ALLOCATOR)
            text_append(&known, ", ", "%s", section->name);
    error_set(error, "there is no readable library '%s'; use %s, or the path of a shared library", choice, known);
    return NULL;
}

char *allocator_choice_find(const char *choice, const char *program, struct error *error)
{
    CLEANUP(elf_cache_deinit) struct elf_cache elf_cache = {0};
    CLEANUP(environment_deinit) struct environment environment;
    struct search setup = {.elf_cache = &elf_cache, .environment = &environment};
    struct file_error ignored;

    environment_init(&environment, 0);
    const struct object *object = program ? elf_cache_open(&elf_cache, 0, program, &ignored) : NULL;
    const struct requester *requester = object ? &(struct requester){object, object->real_path, NULL} : NULL;
    environment_use_loader_of(&environment, &elf_cache, object);
    const struct rule_section *known = doctor_rules_find(SECTION_ALLOCATOR, choice);
    return known ? find_known(setup, requester, known, error) : find_file(setup, requester, choice, error);
}
