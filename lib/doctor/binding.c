#include "doctor/binding.h"

static const GElf_Sym *find_definition(const struct module *module, const struct reference *reference)
{
    const struct object *object = module->file.object;

    return object && !object_is_tracer(object) ? object_find_export(object, reference->name, reference->version) : NULL;
}

struct module *binding_look_up(const module_set *scope, const struct reference *reference)
{
    VECTOR_EACH (module, scope)
        if (find_definition(*module, reference))
            return *module;
    return NULL;
}

/* Reads the GOT. A slot that holds no definition's address leads to a PLT, to the tracer or to an IFUNC's choice. */
static struct module *read_binding(const struct model *model, const struct module *module,
                                   const struct reference *reference)
{
    uint64_t address = 0;

    if (!model->has_memory || !module->observation || !reference->slot ||
        !model_read_memory(model, module->observation->bias + reference->slot, &address, sizeof address))
        return NULL;
    VECTOR_EACH (candidate, &model->modules) {
        const struct observation *observation = (*candidate)->observation;
        const GElf_Sym *symbol =
            observation && observation->bias <= address ? find_definition(*candidate, reference) : NULL;

        if (symbol && observation->bias + symbol->st_value == address)
            return *candidate;
    }
    return NULL;
}

/* A module that a failed dlopen had brought in is loaded afresh by the next dlopen that needs it. */
static const struct opening *find_loading_opening(const struct model *model, const struct module *module)
{
    VECTOR_EACH (opening, &model->openings)
        if (module->opening->has_failed && !(*opening)->has_failed && module_set_has(&(*opening)->scope, module))
            return *opening;
    return module->opening;
}

/* A dlopen lends its scope to the libraries that it needs, even to those that were loaded before. */
static struct module *look_up_locally(const struct model *model, const struct module *module,
                                      const struct reference *reference)
{
    struct module *found = binding_look_up(&find_loading_opening(model, module)->scope, reference);

    if (found || !reference->is_lazy || module->opening->is_start || module->opening->outcome != OUTCOME_LOADED)
        return found;
    VECTOR_EACH (opening, &model->openings)
        if (!found && module_set_has(&(*opening)->scope, module))
            found = binding_look_up(&(*opening)->scope, reference);
    return found;
}

struct module *binding_find(const struct model *model, struct module *module, const struct reference *reference)
{
    struct module *found = read_binding(model, module, reference);

    if (!found && module->file.object->is_symbolic && reference->is_own)
        found = module;
    if (!found)
        found = binding_look_up(&model->global, reference);
    return found ? found : look_up_locally(model, module, reference);
}

struct module *binding_find_anywhere(const struct model *model, const struct module *module,
                                     const struct reference *reference)
{
    VECTOR_EACH (candidate, &model->modules)
        if (module_is_relevant(*candidate) && modules_coexist(*candidate, module) &&
            find_definition(*candidate, reference))
            return *candidate;
    return NULL;
}

struct module *binding_assume(const struct model *model, struct module *module, const struct reference *reference)
{
    struct module *found = binding_find(model, module, reference);

    return found || model->knows_global || reference->is_weak ? found : binding_find_anywhere(model, module, reference);
}

const char *binding_basis(const struct model *model)
{
    if (model->has_memory)
        return "Bindings are read from the GOTs; those not yet made are derived from the load order.";
    if (model->is_unordered)
        return "Bindings are derived from a likely load order, since the loader's list in the process cannot be read.";
    return "Bindings are derived from the load order, taking each dlopen as RTLD_LOCAL.";
}
