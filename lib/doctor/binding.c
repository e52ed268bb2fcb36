#include "doctor/binding.h"

#include "doctor/live.h"

static const GElf_Sym *find_definition(const struct member *member, const struct reference *reference)
{
    const struct object *object = member->file.object;

    return object && !object_is_tracer(object) ? object_find_export(object, reference->name, reference->version) : NULL;
}

struct member *binding_look_up(const struct member_list *scope, const struct reference *reference)
{
    VECTOR_EACH (member, scope)
        if (find_definition(*member, reference))
            return *member;
    return NULL;
}

/* A slot that holds no definition's address leads to a PLT, to the tracer or to an indirect function's choice. */
static struct member *read_binding(const struct model *model, const struct member *member,
                                   const struct reference *reference)
{
    uint64_t address = 0;

    if (!model->memory || !member->sighting || !reference->slot ||
        !live_memory_read(model->memory, member->sighting->bias + reference->slot, &address, sizeof address))
        return NULL;
    VECTOR_EACH (candidate, &model->members) {
        const struct sighting *sighting = (*candidate)->sighting;
        const GElf_Sym *symbol = sighting && sighting->bias <= address ? find_definition(*candidate, reference) : NULL;

        if (symbol && sighting->bias + symbol->st_value == address)
            return *candidate;
    }
    return NULL;
}

/* What a failed dlopen had brought in is loaded afresh by the next that needs it. */
static const struct opening *find_home(const struct model *model, const struct member *member)
{
    VECTOR_EACH (opening, &model->openings)
        if (member->opening->has_failed && !(*opening)->has_failed && member_list_has(&(*opening)->scope, member))
            return *opening;
    return member->opening;
}

/* A dlopen lends its scope to the libraries that it needs, even to those that were loaded before. */
static struct member *look_up_locally(const struct model *model, const struct member *member,
                                      const struct reference *reference)
{
    struct member *found = binding_look_up(&find_home(model, member)->scope, reference);

    if (found || !reference->is_lazy || member->opening->is_start || member->opening->outcome != OUTCOME_LOADED)
        return found;
    VECTOR_EACH (opening, &model->openings)
        if (!found && member_list_has(&(*opening)->scope, member))
            found = binding_look_up(&(*opening)->scope, reference);
    return found;
}

struct member *binding_find(const struct model *model, struct member *member, const struct reference *reference)
{
    struct member *found = read_binding(model, member, reference);

    if (!found && member->file.object->is_symbolic && reference->is_own)
        found = member;
    if (!found)
        found = binding_look_up(&model->global, reference);
    return found ? found : look_up_locally(model, member, reference);
}

struct member *binding_find_anywhere(const struct model *model, const struct member *member,
                                     const struct reference *reference)
{
    VECTOR_EACH (candidate, &model->members)
        if (member_counts(*candidate) && members_coexist(*candidate, member) && find_definition(*candidate, reference))
            return *candidate;
    return NULL;
}

struct member *binding_assume(const struct model *model, struct member *member, const struct reference *reference)
{
    struct member *found = binding_find(model, member, reference);

    return found || model->knows_global || reference->is_weak ? found : binding_find_anywhere(model, member, reference);
}

const char *binding_basis(const struct model *model)
{
    if (model->memory)
        return "Bindings are read from the GOTs; those not yet made are derived from the load order.";
    if (model->is_unordered)
        return "Bindings are derived from a likely load order, since the loader's list in the process cannot be read.";
    return "Bindings are derived from the load order, taking each dlopen as RTLD_LOCAL.";
}
