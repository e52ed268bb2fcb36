#include "doctor/model.h"

#include <gnu/lib-names.h>

#include "base/text.h"

/* A dlopen that fails is undone in milliseconds, unless the machine is very busy. */
enum { LONGEST_FAILURE_MS = 5000 };

bool module_set_has(const module_set *set, const struct module *module)
{
    VECTOR_EACH (item, set)
        if (*item == module)
            return true;
    return false;
}

void module_set_add(module_set *set, struct module *module)
{
    if (!module_set_has(set, module))
        *VECTOR_ADD(set) = module;
}

void module_set_add_needs(module_set *set)
{
    for (size_t index = 0; index < set->count; index++) {
        const struct module *module = set->items[index];

        VECTOR_EACH (need, &module->needs)
            if (need->module)
                module_set_add(set, need->module);
    }
}

static int64_t loaded_ms(const struct module *module)
{
    return module->observation ? module->observation->loaded_ms : 0;
}

static int64_t unloaded_ms(const struct module *module)
{
    return module->observation ? module->observation->unloaded_ms : STILL_LOADED;
}

bool modules_coexist(const struct module *left, const struct module *right)
{
    return left->opening == right->opening ||
           (loaded_ms(left) < unloaded_ms(right) && loaded_ms(right) < unloaded_ms(left));
}

bool module_is_relevant(const struct module *module)
{
    return module->file.object && !object_is_tracer(module->file.object) &&
           !(module->opening->outcome == OUTCOME_UNDONE && module->opening->has_failed);
}

static struct opening *begin_opening(struct model *model, enum outcome outcome)
{
    struct opening *opening = memory_allocate(1, sizeof *opening);

    *opening = (struct opening){.outcome = outcome, .is_start = !model->openings.count};
    *VECTOR_ADD(&model->openings) = opening;
    return opening;
}

/* `parent` is NULL for a module that no other one needs. */
static struct module *add_module(struct model *model, struct opening *opening, const struct object *object,
                                 const char *path, const struct module *parent)
{
    struct module *module = memory_allocate(1, sizeof *module);

    if (!parent && model->modules.count && !model->lacks_program)
        parent = model->modules.items[0];
    module->file = (struct requester){object, text_copy(path), parent ? &parent->file : NULL};
    module->name = basename(module->file.path);
    module->opening = opening;
    *VECTOR_ADD(&model->modules) = module;
    *VECTOR_ADD(&opening->scope) = module;
    return module;
}

static struct module *take(struct model *model, struct opening *opening, struct observation *observation,
                           const struct module *parent)
{
    struct module *module = add_module(model, opening, observation->object, observation->path, parent);

    module->observation = observation;
    observation->is_taken = true;
    while (model->first_untaken < model->observations.count && model->observations.items[model->first_untaken].is_taken)
        model->first_untaken++;
    return module;
}

/* At the start, whatever lies before a needed library in the loader's list was preloaded. */
static struct module *take_in_order(struct model *model, struct opening *opening, struct observation *observation,
                                    const struct module *parent)
{
    while (opening->is_start && !model->is_unordered && &model->observations.items[model->first_untaken] < observation)
        take(model, opening, &model->observations.items[model->first_untaken], NULL);
    return take(model, opening, observation, parent);
}

/* A library is known by its soname and by the name that it was opened under, and otherwise by being the same file. */
struct wanted {
    const char *name;
    const struct object *object;
};

static bool is_wanted(struct wanted wanted, const struct object *object, const char *path)
{
    if (!wanted.name)
        return object == wanted.object;
    return (object && text_is_same(object->soname, wanted.name)) ||
           strcmp(strchr(wanted.name, '/') ? path : basename(path), wanted.name) == 0;
}

/* Opening a file by its path does not make its last part a name of the module. */
static bool is_known_by_path_only(const struct module *module, const char *name)
{
    return !module->observation && !module->opening->is_start && module->opening->scope.items[0] == module &&
           !text_is_same(module->file.object->soname, name);
}

static struct module *find_loaded(const struct model *model, struct wanted wanted, int64_t after_ms)
{
    VECTOR_EACH (module, &model->modules)
        if (unloaded_ms(*module) > after_ms && is_wanted(wanted, (*module)->file.object, (*module)->file.path) &&
            (!wanted.name || !is_known_by_path_only(*module, wanted.name)))
            return *module;
    return NULL;
}

/* A module is no part of an opening if it came after one of that opening had gone, or took its addresses. */
static bool may_belong(const struct opening *opening, const struct observation *observation)
{
    VECTOR_EACH (module, &opening->scope) {
        const struct observation *other = (*module)->observation;

        if (other && (*module)->opening == opening &&
            (other->unloaded_ms < observation->loaded_ms ||
             (other->start < observation->end && observation->start < other->end)))
            return false;
    }
    return true;
}

/* Times are in whole milliseconds, so a module that was unloaded in the requester's millisecond is the last resort. */
static struct module *find_or_take(struct model *model, struct module *requester, struct wanted wanted)
{
    struct module *module = find_loaded(model, wanted, loaded_ms(requester));

    for (size_t index = model->first_untaken; !module && index < model->observations.count; index++) {
        struct observation *observation = &model->observations.items[index];

        if (!observation->is_taken && is_wanted(wanted, observation->object, observation->path) &&
            may_belong(requester->opening, observation))
            return take_in_order(model, requester->opening, observation, requester);
        /* If this opening failed for want of the library, a later load of the library belongs to another opening. */
        if (unloaded_ms(requester) != STILL_LOADED)
            break;
    }
    return module ? module : find_loaded(model, wanted, loaded_ms(requester) - 1);
}

/* Finds a loaded file under a second name, in a folder that only the process's own LD_LIBRARY_PATH had. */
static struct module *find_by_link(struct model *model, const struct module *requester, const char *name)
{
    struct file_error ignored;

    VECTOR_EACH (module, &model->modules) {
        const struct requester *file = &(*module)->file;
        AUTO_FREE char *path = text_format("%.*s%s", (int)((*module)->name - file->path), file->path, name);

        if (file->object && modules_coexist(*module, requester) &&
            elf_cache_open(model->elf_cache, model->environment.pid, path, &ignored) == file->object)
            return *module;
    }
    return NULL;
}

static struct module *satisfy(struct model *model, struct module *requester, const char *name)
{
    CLEANUP(search_deinit) struct search search = {.elf_cache = model->elf_cache, .environment = &model->environment};
    struct module *module = find_or_take(model, requester, (struct wanted){.name = name});

    if (!module && search_library(&search, &requester->file, name))
        module = find_or_take(model, requester, (struct wanted){.object = search.object});
    if (module)
        return module;
    if (requester->observation)
        return find_by_link(model, requester, name);
    return search.object ? add_module(model, requester->opening, search.object, search.path, requester) : NULL;
}

static void finish_opening(struct model *model, struct opening *opening)
{
    for (size_t index = 0; index < opening->scope.count; index++) {
        struct module *module = opening->scope.items[index];
        const struct object *object = module->file.object;

        while (object && module->needs.count < object->needs.count) {
            const char *name = object->needs.items[module->needs.count];
            struct module *provider = satisfy(model, module, name);

            *VECTOR_ADD(&module->needs) = (struct need){name, provider};
        }
        opening->is_partial |= !object;
        VECTOR_EACH (need, &module->needs) {
            opening->is_partial |= !need->module;
            if (need->module)
                module_set_add(&opening->scope, need->module);
        }
    }
    if (opening->is_start)
        VECTOR_EACH (module, &opening->scope)
            *VECTOR_ADD(&model->global) = *module;
}

static void add_preloads(struct model *model, struct module *program)
{
    AUTO_FREE char *names = text_copy(model->environment.preload);

    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, " :\t\n");

        if (*name)
            satisfy(model, program, name);
    }
}

static void follow_start(struct model *model)
{
    struct opening *opening = begin_opening(model, OUTCOME_LOADED);
    struct module *program = take(model, opening, model->observations.items, NULL);

    /* Taking every module up to the loader finds most of the start, even if the program's file is gone. */
    if (model->is_unordered)
        add_preloads(model, program);
    else
        find_or_take(model, program, (struct wanted){.name = LD_SO});
    finish_opening(model, opening);
}

static bool was_undone(const struct model *model, const struct opening *opening, size_t first_module)
{
    const struct observation *last = model->modules.items[model->modules.count - 1]->observation;
    int64_t limit_ms = last->loaded_ms + LONGEST_FAILURE_MS;

    if (model->first_untaken < model->observations.count) {
        const struct observation *next = &model->observations.items[model->first_untaken];

        /* The loader does one thing at a time, so nothing else is loaded while a failure is undone. */
        if (next->loaded_ms < unloaded_ms(opening->scope.items[0]))
            return false;
    }
    for (size_t index = first_module; index < model->modules.count; index++)
        if (unloaded_ms(model->modules.items[index]) > limit_ms || model->modules.items[index]->observation->ran)
            return false;
    return true;
}

static void destroy_module(struct module *module)
{
    VECTOR_FREE(&module->needs);
    free(module->file.path);
    free(module);
}

static void destroy_opening(struct opening *opening)
{
    VECTOR_FREE(&opening->scope);
    free(opening);
}

static bool is_repeat(const struct opening *earlier, const struct opening *later)
{
    if (earlier == later || earlier->outcome != later->outcome || earlier->scope.count != later->scope.count)
        return false;
    for (size_t index = 0; index < later->scope.count; index++) {
        const struct module *old = earlier->scope.items[index];
        const struct module *new = later->scope.items[index];

        if (old != new && (old->opening != earlier || new->opening != later || unloaded_ms(old) > loaded_ms(new) ||
                           strcmp(old->file.path, new->file.path) != 0 || old->file.object != new->file.object))
            return false;
    }
    return true;
}

/* A program may open and close a plugin a million times. One opening stands for them all, with the latest times. */
static void fold_if_repeated(struct model *model, struct opening *opening, size_t first_module)
{
    VECTOR_EACH (earlier, &model->openings) {
        if (!is_repeat(*earlier, opening))
            continue;
        for (size_t index = 0; index < opening->scope.count; index++)
            (*earlier)->scope.items[index]->observation = opening->scope.items[index]->observation;
        while (model->modules.count > first_module)
            destroy_module(model->modules.items[--model->modules.count]);
        destroy_opening(model->openings.items[--model->openings.count]);
        return;
    }
}

static void use_observed_loader(struct model *model)
{
    VECTOR_EACH (observation, &model->observations) {
        if (observation->object && object_is_loader(observation->object)) {
            environment_use_loader(&model->environment, observation->object, observation->path);
            return;
        }
    }
    environment_use_loader_of(&model->environment, model->elf_cache, model->observations.items[0].object);
}

void model_follow_observations(struct model *model)
{
    use_observed_loader(model);
    follow_start(model);
    while (model->first_untaken < model->observations.count) {
        size_t first_module = model->modules.count;
        struct opening *opening = begin_opening(model, OUTCOME_LOADED);

        take(model, opening, &model->observations.items[model->first_untaken], NULL);
        finish_opening(model, opening);
        if (was_undone(model, opening, first_module))
            opening->outcome = OUTCOME_UNDONE;
        fold_if_repeated(model, opening, first_module);
    }
}

void model_predict_start(struct model *model, const struct object *program)
{
    CLEANUP(search_deinit) struct search search = {.elf_cache = model->elf_cache, .environment = &model->environment};
    struct opening *opening = begin_opening(model, OUTCOME_PREDICTED);

    environment_use_loader_of(&model->environment, model->elf_cache, program);
    model->knows_global = true;
    model->lacks_program = !program;
    if (program) {
        add_preloads(model, add_module(model, opening, program, program->real_path, NULL));
    } else if (search_library(&search, NULL, LIBC_SO)) {
        struct module *libc = add_module(model, opening, search.object, search.path, NULL);

        add_preloads(model, libc);
        /* The preloaded libraries come before libc in the scope. */
        memmove(opening->scope.items, opening->scope.items + 1, (opening->scope.count - 1) * sizeof(struct module *));
        opening->scope.items[opening->scope.count - 1] = libc;
    }
    finish_opening(model, opening);
}

void model_predict_dlopen(struct model *model, const struct object *object, const char *path)
{
    if (find_loaded(model, (struct wanted){.object = object}, 0))
        return;
    struct opening *opening = begin_opening(model, OUTCOME_PREDICTED);
    add_module(model, opening, object, path, NULL);
    finish_opening(model, opening);
}

void model_deinit(struct model *model)
{
    VECTOR_EACH (observation, &model->observations) {
        free(observation->path);
        free(observation->obstacle);
        free(observation->opener);
    }
    VECTOR_FREE(&model->observations);
    VECTOR_FREE_EACH(&model->modules, destroy_module);
    VECTOR_FREE_EACH(&model->openings, destroy_opening);
    VECTOR_FREE(&model->global);
    environment_deinit(&model->environment);
    if (model->has_memory)
        close(model->memory);
}
