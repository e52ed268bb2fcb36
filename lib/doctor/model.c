#include "doctor/model.h"

#include <gnu/lib-names.h>

#include "base/text.h"

/* A dlopen that fails is undone in milliseconds, unless the machine is very busy. */
enum { LONGEST_FAILURE_MS = 5000 };

bool member_list_has(const struct member_list *list, const struct member *member)
{
    VECTOR_EACH (item, list)
        if (*item == member)
            return true;
    return false;
}

void member_list_add(struct member_list *list, struct member *member)
{
    if (!member_list_has(list, member))
        *VECTOR_ADD(list) = member;
}

void member_list_add_needs(struct member_list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        const struct member *member = list->items[index];

        VECTOR_EACH (need, &member->needs)
            if (need->member)
                member_list_add(list, need->member);
    }
}

static int64_t loaded_ms(const struct member *member)
{
    return member->sighting ? member->sighting->loaded_ms : 0;
}

static int64_t unloaded_ms(const struct member *member)
{
    return member->sighting ? member->sighting->unloaded_ms : STILL_LOADED;
}

bool members_coexist(const struct member *left, const struct member *right)
{
    return left->opening == right->opening ||
           (loaded_ms(left) < unloaded_ms(right) && loaded_ms(right) < unloaded_ms(left));
}

bool member_counts(const struct member *member)
{
    return member->file.object && !object_is_tracer(member->file.object) &&
           !(member->opening->outcome == OUTCOME_UNDONE && member->opening->has_failed);
}

static struct opening *begin_opening(struct model *model, enum outcome outcome)
{
    struct opening *opening = memory_allocate(1, sizeof *opening);

    *opening = (struct opening){.outcome = outcome, .is_start = !model->openings.count};
    *VECTOR_ADD(&model->openings) = opening;
    return opening;
}

/* `parent` is NULL for what no other module needs. */
static struct member *add_member(struct model *model, struct opening *opening, const struct object *object,
                                 const char *path, const struct member *parent)
{
    struct member *member = memory_allocate(1, sizeof *member);

    if (!parent && model->members.count && !model->lacks_program)
        parent = model->members.items[0];
    member->file = (struct requester){object, text_copy(path), parent ? &parent->file : NULL};
    member->name = basename(member->file.path);
    member->opening = opening;
    *VECTOR_ADD(&model->members) = member;
    *VECTOR_ADD(&opening->scope) = member;
    return member;
}

static struct member *take(struct model *model, struct opening *opening, struct sighting *sighting,
                           const struct member *parent)
{
    struct member *member = add_member(model, opening, sighting->object, sighting->path, parent);

    member->sighting = sighting;
    sighting->is_taken = true;
    while (model->first_untaken < model->sightings.count && model->sightings.items[model->first_untaken].is_taken)
        model->first_untaken++;
    return member;
}

/* At the start, whatever lies before a needed library in the loader's list was preloaded. */
static struct member *take_in_order(struct model *model, struct opening *opening, struct sighting *sighting,
                                    const struct member *parent)
{
    while (opening->is_start && !model->is_unordered && &model->sightings.items[model->first_untaken] < sighting)
        take(model, opening, &model->sightings.items[model->first_untaken], NULL);
    return take(model, opening, sighting, parent);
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
    return (object && object->soname && strcmp(object->soname, wanted.name) == 0) ||
           strcmp(strchr(wanted.name, '/') ? path : basename(path), wanted.name) == 0;
}

/* Opening a file by its path does not make its last part a name of the module. */
static bool is_nameless(const struct member *member, const char *name)
{
    const struct object *object = member->file.object;

    return !member->sighting && !member->opening->is_start && member->opening->scope.items[0] == member &&
           !(object->soname && strcmp(object->soname, name) == 0);
}

static struct member *find_loaded(const struct model *model, struct wanted wanted, int64_t after_ms)
{
    VECTOR_EACH (member, &model->members)
        if (unloaded_ms(*member) > after_ms && is_wanted(wanted, (*member)->file.object, (*member)->file.path) &&
            (!wanted.name || !is_nameless(*member, wanted.name)))
            return *member;
    return NULL;
}

static bool may_belong(const struct opening *opening, const struct sighting *sighting)
{
    VECTOR_EACH (member, &opening->scope) {
        const struct sighting *other = (*member)->sighting;

        if (other && (*member)->opening == opening &&
            (other->unloaded_ms < sighting->loaded_ms ||
             (other->start < sighting->end && sighting->start < other->end)))
            return false;
    }
    return true;
}

/* Times are in whole milliseconds, so a module that went in this very one may or may not have been there. */
static struct member *find_or_take(struct model *model, struct member *requester, struct wanted wanted)
{
    struct member *member = find_loaded(model, wanted, loaded_ms(requester));

    for (size_t index = model->first_untaken; !member && index < model->sightings.count; index++) {
        struct sighting *sighting = &model->sightings.items[index];

        if (!sighting->is_taken && is_wanted(wanted, sighting->object, sighting->path) &&
            may_belong(requester->opening, sighting))
            return take_in_order(model, requester->opening, sighting, requester);
        /* If this opening failed for want of the library, a later load of it is somebody else's. */
        if (unloaded_ms(requester) != STILL_LOADED)
            break;
    }
    return member ? member : find_loaded(model, wanted, loaded_ms(requester) - 1);
}

/* For a second name of a loaded file, in a folder that only the process's own LD_LIBRARY_PATH had. */
static struct member *find_by_link(struct model *model, const struct member *requester, const char *name)
{
    struct file_error ignored;

    VECTOR_EACH (member, &model->members) {
        const struct requester *file = &(*member)->file;
        AUTO_FREE char *path = text_format("%.*s%s", (int)((*member)->name - file->path), file->path, name);

        if (file->object && members_coexist(*member, requester) &&
            elf_cache_open(model->elf_cache, model->environment.pid, path, &ignored) == file->object)
            return *member;
    }
    return NULL;
}

static struct member *satisfy(struct model *model, struct member *requester, const char *name)
{
    CLEANUP(search_deinit) struct search search = {.elf_cache = model->elf_cache, .environment = &model->environment};
    struct member *member = find_or_take(model, requester, (struct wanted){.name = name});

    if (!member && search_library(&search, &requester->file, name))
        member = find_or_take(model, requester, (struct wanted){.object = search.object});
    if (member)
        return member;
    if (requester->sighting)
        return find_by_link(model, requester, name);
    return search.object ? add_member(model, requester->opening, search.object, search.path, requester) : NULL;
}

static void finish_opening(struct model *model, struct opening *opening)
{
    for (size_t index = 0; index < opening->scope.count; index++) {
        struct member *member = opening->scope.items[index];
        const struct object *object = member->file.object;

        while (object && member->needs.count < object->needs.count) {
            const char *name = object->needs.items[member->needs.count];
            struct member *provider = satisfy(model, member, name);

            *VECTOR_ADD(&member->needs) = (struct need){name, provider};
        }
        opening->is_partial |= !object;
        VECTOR_EACH (need, &member->needs) {
            opening->is_partial |= !need->member;
            if (need->member)
                member_list_add(&opening->scope, need->member);
        }
    }
    if (opening->is_start)
        VECTOR_EACH (member, &opening->scope)
            *VECTOR_ADD(&model->global) = *member;
}

static void add_preloads(struct model *model, struct member *program)
{
    AUTO_FREE char *names = text_copy(model->environment.preload);

    for (char *rest = names, *name; (name = strsep(&rest, " :\t\n"));)
        if (*name)
            satisfy(model, program, name);
}

static void follow_start(struct model *model)
{
    struct opening *opening = begin_opening(model, OUTCOME_LOADED);
    struct member *program = take(model, opening, model->sightings.items, NULL);

    /* Taking all up to the loader finds most of the start even if the program's file is gone. */
    if (model->is_unordered)
        add_preloads(model, program);
    else
        find_or_take(model, program, (struct wanted){.name = LD_SO});
    finish_opening(model, opening);
}

static bool was_undone(const struct model *model, const struct opening *opening, size_t first_member)
{
    const struct sighting *last = model->members.items[model->members.count - 1]->sighting;
    int64_t limit_ms = last->loaded_ms + LONGEST_FAILURE_MS;

    if (model->first_untaken < model->sightings.count) {
        const struct sighting *next = &model->sightings.items[model->first_untaken];

        /* The loader does one thing at a time, so nothing else is loaded while a failure is undone. */
        if (next->loaded_ms < unloaded_ms(opening->scope.items[0]))
            return false;
    }
    for (size_t index = first_member; index < model->members.count; index++)
        if (unloaded_ms(model->members.items[index]) > limit_ms || model->members.items[index]->sighting->ran)
            return false;
    return true;
}

static void destroy_member(struct member *member)
{
    VECTOR_FREE(&member->needs);
    free(member->file.path);
    free(member);
}

static void destroy_opening(struct opening *opening)
{
    member_list_deinit(&opening->scope);
    free(opening);
}

static bool is_repeat(const struct opening *earlier, const struct opening *later)
{
    if (earlier == later || earlier->outcome != later->outcome || earlier->scope.count != later->scope.count)
        return false;
    for (size_t index = 0; index < later->scope.count; index++) {
        const struct member *old = earlier->scope.items[index];
        const struct member *new = later->scope.items[index];

        if (old != new && (old->opening != earlier || new->opening != later || unloaded_ms(old) > loaded_ms(new) ||
                           strcmp(old->file.path, new->file.path) != 0 || old->file.object != new->file.object))
            return false;
    }
    return true;
}

/* A program may open and close a plugin a million times. One opening stands for them all, with the latest times. */
static void fold_if_repeated(struct model *model, struct opening *opening, size_t first_member)
{
    VECTOR_EACH (earlier, &model->openings) {
        if (!is_repeat(*earlier, opening))
            continue;
        for (size_t index = 0; index < opening->scope.count; index++)
            (*earlier)->scope.items[index]->sighting = opening->scope.items[index]->sighting;
        while (model->members.count > first_member)
            destroy_member(model->members.items[--model->members.count]);
        destroy_opening(model->openings.items[--model->openings.count]);
        return;
    }
}

static void use_sighted_loader(struct model *model)
{
    VECTOR_EACH (sighting, &model->sightings) {
        if (sighting->object && object_is_loader(sighting->object)) {
            environment_use_loader(&model->environment, sighting->object, sighting->path);
            return;
        }
    }
    environment_use_loader_of(&model->environment, model->elf_cache, model->sightings.items[0].object);
}

void model_follow_sightings(struct model *model)
{
    use_sighted_loader(model);
    follow_start(model);
    while (model->first_untaken < model->sightings.count) {
        size_t first_member = model->members.count;
        struct opening *opening = begin_opening(model, OUTCOME_LOADED);

        take(model, opening, &model->sightings.items[model->first_untaken], NULL);
        finish_opening(model, opening);
        if (was_undone(model, opening, first_member))
            opening->outcome = OUTCOME_UNDONE;
        fold_if_repeated(model, opening, first_member);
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
        add_preloads(model, add_member(model, opening, program, program->real_path, NULL));
    } else if (search_library(&search, NULL, LIBC_SO)) {
        struct member *libc = add_member(model, opening, search.object, search.path, NULL);

        add_preloads(model, libc);
        /* Preloads come before it. */
        memmove(opening->scope.items, opening->scope.items + 1, (opening->scope.count - 1) * sizeof(struct member *));
        opening->scope.items[opening->scope.count - 1] = libc;
    }
    finish_opening(model, opening);
}

void model_predict_dlopen(struct model *model, const struct object *object, const char *path)
{
    if (find_loaded(model, (struct wanted){.object = object}, 0))
        return;
    struct opening *opening = begin_opening(model, OUTCOME_PREDICTED);
    add_member(model, opening, object, path, NULL);
    finish_opening(model, opening);
}

void model_deinit(struct model *model)
{
    VECTOR_EACH (sighting, &model->sightings) {
        free(sighting->path);
        free(sighting->obstacle);
        free(sighting->opener);
    }
    VECTOR_EACH (member, &model->members)
        destroy_member(*member);
    VECTOR_EACH (opening, &model->openings)
        destroy_opening(*opening);
    VECTOR_FREE(&model->sightings);
    VECTOR_FREE(&model->openings);
    member_list_deinit(&model->members);
    member_list_deinit(&model->global);
    environment_deinit(&model->environment);
}
