#include "doctor/allocator_choice.h"

#include "base/text.h"
#include "doctor/search.h"

struct chooser {
    struct elf_cache elf_cache;
    struct environment environment;
    struct requester program;
};

static void chooser_deinit(struct chooser *chooser)
{
    free(chooser->program.path);
    environment_deinit(&chooser->environment);
    elf_cache_deinit(&chooser->elf_cache);
}

static char *approve(const struct search *search, struct error *error)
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

static char *find_known(struct chooser *chooser, const struct topic *allocator, struct error *error)
{
    const struct topic_entry *files = topic_get(allocator, "files");

    VECTOR_EACH (name, &files->words) {
        CLEANUP(search_deinit)
        struct search search = {.elf_cache = &chooser->elf_cache, .environment = &chooser->environment};

        search_library(&search, chooser->program.object ? &chooser->program : NULL, *name);
        if (search.path)
            return approve(&search, error);
    }
    error_set(error,
              "%s is not on the loader's search path; install it (on Debian: apt-get install %s), or give its path",
              allocator->name, topic_get(allocator, "package")->text);
    return NULL;
}

static char *find_file(struct chooser *chooser, const char *choice, struct error *error)
{
    CLEANUP(search_deinit)
    struct search search = {.elf_cache = &chooser->elf_cache, .environment = &chooser->environment};
    AUTO_FREE char *name = text_format("%s%s", !strchr(choice, '/') && access(choice, F_OK) == 0 ? "./" : "", choice);
    AUTO_FREE char *known = NULL;

    search_library(&search, chooser->program.object ? &chooser->program : NULL, name);
    if (search.path || search.remarks)
        return approve(&search, error);
    VECTOR_EACH (topic, &chooser->elf_cache.doctor_rules.topics)
        if (topic_is(topic, "allocator"))
            text_append(&known, ", ", "%s", topic->name);
    error_set(error, "there is no readable library '%s'; use %s, or the path of a shared library", choice, known);
    return NULL;
}

char *allocator_choice_find(const char *choice, const char *program, struct error *error)
{
    CLEANUP(chooser_deinit) struct chooser chooser = {0};
    struct file_error ignored;

    elf_cache_init(&chooser.elf_cache);
    environment_init(&chooser.environment, 0);
    if (program && (chooser.program.object = elf_cache_open(&chooser.elf_cache, 0, program, &ignored)))
        chooser.program.path = text_copy(chooser.program.object->real_path);
    environment_use_loader_of(&chooser.environment, &chooser.elf_cache, chooser.program.object);
    const struct topic *allocator = doctor_rules_find(&chooser.elf_cache.doctor_rules, "allocator", choice);
    char *path = allocator ? find_known(&chooser, allocator, error) : find_file(&chooser, choice, error);
    if (!path)
        error_prefix(error, "--allocator: ");
    return path;
}
