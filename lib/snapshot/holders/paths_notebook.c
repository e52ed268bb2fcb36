#include "snapshot/holders/paths_notebook.h"

#include "snapshot/holders/paths_roles.h"
#include "snapshot/python/dicts.h"
#include "snapshot/python/strings.h"

struct notebook {
    struct paths *paths;
    uint32_t variables; /* the nodes of the two dicts */
    uint32_t outputs;
    struct map named; /* the set of the values that have a name of the user's */
};

static bool note_named_value(void *context, uint64_t key, uint64_t value)
{
    enum { SHORT_NAME = 32 };
    struct notebook *notebook = context;
    char name[SHORT_NAME];

    python_string_read(notebook->paths->python, key, name, sizeof name);
    if (value && name[strspn(name, "_0123456789")])
        map_put(&notebook->named, value, true);
    return true;
}

static bool lead_through_outputs(void *context, uint64_t key UNUSED, uint64_t value)
{
    struct notebook *notebook = context;
    uint32_t *previous = notebook->paths->previous;
    uint32_t node = path_node_of_object(notebook->paths->python->map, value);

    if (node && node != notebook->outputs && previous[node] == notebook->variables && !map_get(&notebook->named, value))
        previous[node] = notebook->outputs;
    return true;
}

void paths_lead_through_outputs(struct paths *paths)
{
    VECTOR_EACH (module, &paths->starts.modules) {
        uint64_t outputs = module->owner == CODE_OF_USER ? python_dict_get(paths->python, module->dict, "_oh") : 0;
        struct notebook notebook = {paths, module->dict_node, path_node_of_object(paths->python->map, outputs), {0}};

        if (!notebook.outputs || paths->previous[notebook.outputs] != notebook.variables)
            continue;
        python_dict_visit(paths->python, module->dict, note_named_value, &notebook);
        python_dict_visit(paths->python, outputs, lead_through_outputs, &notebook);
        map_deinit(&notebook.named);
    }
}
