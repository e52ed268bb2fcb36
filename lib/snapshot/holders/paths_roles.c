#include "snapshot/holders/paths_roles.h"

#include "base/text.h"
#include "python/frame_layout.h"
#include "snapshot/python/dicts.h"
#include "snapshot/python/strings.h"

/* An instance with more attributes than this got them from data, and is used as a dict. */
enum { MOST_ATTRIBUTES = 256 };

uint64_t path_read_field(struct paths *paths, uint32_t node, unsigned field)
{
    return memory_source_word(paths->python->source,
                              path_object(paths, node) + paths->python->layout->header_extra + field);
}

static bool is_subclass(const struct python_type *type, const char *module, const char *name)
{
    for (; type; type = type->base)
        if (text_is_same(type->name, name) && text_is_same(type->module, module))
            return true;
    return false;
}

bool path_is_instance(const struct paths *paths, uint32_t node, const char *module, const char *name)
{
    return is_subclass(path_type(paths, node), module, name);
}

bool path_is_torch_module(const struct python_type *type)
{
    return is_subclass(type, "torch.nn.modules.module", "Module");
}

bool path_is_in_context_tree(const struct paths *paths, uint32_t node)
{
    const struct python_type *type = path_type(paths, node);

    return type && !(type->flags & PYTHON_IS_HEAP_TYPE) && text_starts_with(type->name, "hamt");
}

bool path_is_function_field(struct paths *paths, uint32_t node, unsigned field)
{
    uint32_t owner = paths->previous[node];

    return path_is_kind(paths, owner, PYTHON_FUNCTION) &&
           path_read_field(paths, owner, field) == path_object(paths, node);
}

/* Until 3.11 these parts of the interpreter's state are globals of their own. */
static bool is_interpreters_symbol(const char *name)
{
    return text_is_same(name, "arena_map_root") || text_is_same(name, "arenas") || text_is_same(name, "interned");
}

bool path_is_in_interpreter(const struct paths *paths, uint32_t node)
{
    const struct python_heap *python = paths->python;
    const struct heap_block *block = path_block(paths, node);

    if (map_get(&paths->starts.state_numbers, node))
        return true;
    if (!python->layout || block->origin != ORIGIN_GLOBAL)
        return false;
    const char *symbol = python->map->types.items[block->type].name;
    if (symbol && !is_interpreters_symbol(symbol))
        return false;
    const struct source_module *module = &python->source->modules.items[python->module];
    return heap_block_address(block) >= module->start && heap_block_address(block) < module->end;
}

const struct python_type *path_class(struct paths *paths, uint32_t node)
{
    const struct heap_block *block = path_block(paths, node);

    if (!paths->python->layout || (block->origin != ORIGIN_GLOBAL && !path_is_kind(paths, node, PYTHON_TYPE)))
        return NULL;
    return python_type_at(paths->python, heap_block_object(block));
}

static bool is_kind_at(struct paths *paths, uint64_t address, enum python_kind kind)
{
    const struct python_type *type = python_type_of(paths->python, address);

    return type && type->kind == kind;
}

/* It is known by its first entry, which has a function, a tuple of arguments and keywords. Until 3.13 it is an array of
 * pointers to such records, and then a list of tuples. */
bool path_is_atexit_list(struct paths *paths, uint32_t node)
{
    struct python_heap *python = paths->python;
    uint64_t entry[3];
    uint64_t first = 0;

    if (!python->layout || !path_is_in_interpreter(paths, paths->previous[node]))
        return false;
    if (path_is_kind(paths, node, PYTHON_LIST)) {
        uint64_t tuple = memory_source_word(python->source, path_read_field(paths, node, PYTHON_LIST_ITEMS));
        uint32_t tuple_node = path_node_of_object(python->map, tuple);

        if (!path_is_kind(paths, tuple_node, PYTHON_TUPLE) ||
            path_read_field(paths, tuple_node, PYTHON_OBJECT_SIZE) != ARRAY_LENGTH(entry))
            return false;
        first = tuple + path_type(paths, tuple_node)->basic_size;
    } else if (!path_block(paths, node)->is_object) {
        first = memory_source_word(python->source, heap_block_address(path_block(paths, node)));
        const struct heap_block *record = path_block(paths, heap_map_find(python->map, first));

        if (record->is_object || heap_block_address(record) != first || record->words > 2 * ARRAY_LENGTH(entry))
            return false;
    }
    return memory_source_read(python->source, first, entry, sizeof entry) && python_type_of(python, entry[0]) &&
           is_kind_at(paths, entry[1], PYTHON_TUPLE);
}

static bool is_dict(const struct paths *paths, uint32_t node)
{
    const struct python_type *type = path_type(paths, node);

    return type && python_type_is_dict(type);
}

static bool is_own_dict(struct paths *paths, uint32_t owner, uint32_t node)
{
    return path_type(paths, owner) &&
           python_instance_dict(paths->python, path_object(paths, owner)) == path_object(paths, node);
}

static bool take_first_key(void *context, uint64_t key, uint64_t value UNUSED)
{
    *(uint64_t *)context = key;
    return false;
}

/* Its keys are weak references until 3.12, and then objects made for the purpose. A threading.local may have other
 * dicts too. */
static bool is_dict_of_threads(struct paths *paths, uint32_t node)
{
    uint64_t key = 0;

    if (!path_is_instance(paths, paths->previous[node], "_thread", "_local"))
        return false;
    python_dict_visit(paths->python, path_object(paths, node), take_first_key, &key);
    const struct python_type *type = python_type_of(paths->python, key);
    return type && (text_is_same(type->name, "ReferenceType") || text_is_same(type->name, "_localdummy"));
}

struct children_search {
    struct python_heap *python;
    uint64_t dict;
    bool is_found;
};

static bool compare_children(void *context, uint64_t key, uint64_t value)
{
    static const char *const names[] = {"_modules", "_parameters", "_buffers"};
    struct children_search *search = context;
    char name[sizeof "_parameters_"];

    if (value != search->dict)
        return true;
    python_string_read(search->python, key, name, sizeof name);
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        if (strcmp(name, names[index]) == 0)
            search->is_found = true;
    return false;
}

static bool is_dict_of_children(struct paths *paths, uint32_t node)
{
    struct children_search search = {paths->python, path_object(paths, node), false};
    uint32_t owner = paths->previous[node];

    if (is_dict(paths, owner))
        owner = paths->previous[owner];
    if (path_is_torch_module(path_type(paths, owner)))
        python_attributes_visit(paths->python, path_object(paths, owner), compare_children, &search);
    return search.is_found;
}

static bool has_few_entries(struct paths *paths, uint32_t node)
{
    return path_read_field(paths, node, PYTHON_OBJECT_SIZE) <= MOST_ATTRIBUTES;
}

enum dict_use path_dict_use(struct paths *paths, uint32_t node)
{
    uint32_t owner = paths->previous[node];

    if (!is_dict(paths, node))
        return DICT_OF_DATA;
    if (path_starts_module(&paths->starts, node))
        return DICT_OF_VARIABLES;
    const struct python_type *class = path_class(paths, owner);
    if (class)
        return class->dict == path_object(paths, node) ? DICT_OF_VARIABLES : DICT_OF_DATA;
    if (is_own_dict(paths, owner, node))
        return path_is_kind(paths, owner, PYTHON_MODULE) || has_few_entries(paths, node) ? DICT_OF_ATTRIBUTES
                                                                                         : DICT_OF_DATA;
    if (path_is_kind(paths, owner, PYTHON_LRU_CACHE))
        return DICT_OF_RESULTS;
    if (path_is_function_field(paths, node, PYTHON_FUNCTION_GLOBALS))
        return DICT_OF_GLOBALS;
    if (path_is_function_field(paths, node, PYTHON_FUNCTION_KEYWORD_DEFAULTS))
        return DICT_OF_DEFAULTS;
    if (is_dict_of_threads(paths, node))
        return DICT_OF_THREADS;
    if (is_dict(paths, owner) && is_dict_of_threads(paths, owner) && has_few_entries(paths, node))
        return DICT_OF_VARIABLES;
    return is_dict_of_children(paths, node) ? DICT_OF_CHILDREN : DICT_OF_DATA;
}

static enum node_role role_of_dict(struct paths *paths, uint32_t node)
{
    if (map_get(&paths->starts.module_tables, node))
        return NODE_NAMESPACE;
    switch (path_dict_use(paths, node)) {
    case DICT_OF_DATA:
        return NODE_COLLECTION;
    case DICT_OF_VARIABLES:
        return NODE_NAMESPACE;
    default:
        return NODE_INTERNAL;
    }
}

static enum node_role role_of_tuple(struct paths *paths, uint32_t node)
{
    if (path_is_function_field(paths, node, PYTHON_FUNCTION_CLOSURE) ||
        path_is_function_field(paths, node, PYTHON_FUNCTION_DEFAULTS))
        return NODE_INTERNAL;
    return NODE_COLLECTION;
}

static enum node_role role_of_other_object(struct paths *paths, uint32_t node, const struct python_type *type)
{
    if (path_is_instance(paths, node, "_queue", "SimpleQueue") || path_is_instance(paths, node, "_io", "BytesIO"))
        return NODE_COLLECTION;
    return text_is_same(type->name, "hamt") || path_is_instance(paths, node, "_contextvars", "Context") ? NODE_NAMESPACE
                                                                                                        : NODE_PLAIN;
}

/* The interpreter's small records, such as its list of atexit functions, only lead on to what is of interest. */
static bool is_record_of_interpreter(const struct paths *paths, uint32_t node)
{
    enum { MOST_LINKS = 3, LARGEST_RECORD = 4096 };

    for (unsigned links = 0; links < MOST_LINKS && !path_is_in_interpreter(paths, node); links++) {
        const struct heap_block *block = path_block(paths, node);

        if (block->is_object || heap_map_size(paths->python->map, block) > LARGEST_RECORD)
            return false;
        node = paths->previous[node];
    }
    return path_is_in_interpreter(paths, node);
}

static enum node_role role_of_native_block(struct paths *paths, uint32_t node)
{
    const struct block_type *type = &paths->python->map->types.items[path_block(paths, node)->type];
    bool is_greenlet = type->kind == TYPE_CLASS && text_starts_with(type->name, "greenlet::");

    if (path_is_atexit_list(paths, node))
        return NODE_COLLECTION;
    return !node || is_greenlet || is_record_of_interpreter(paths, node) || path_class(paths, node) ? NODE_NAMESPACE
                                                                                                    : NODE_PLAIN;
}

enum node_role paths_role(struct paths *paths, uint32_t node)
{
    const struct python_type *type = path_type(paths, node);

    if (path_block(paths, node)->is_part)
        return NODE_INTERNAL;
    if (!type)
        return role_of_native_block(paths, node);
    switch (type->kind) {
    case PYTHON_DICT:
    case PYTHON_ORDERED_DICT:
        return role_of_dict(paths, node);
    case PYTHON_TUPLE:
        return role_of_tuple(paths, node);
    case PYTHON_LIST:
    case PYTHON_SET:
    case PYTHON_DEQUE:
    case PYTHON_LRU_CACHE:
    case PYTHON_TRACEBACK:
        return NODE_COLLECTION;
    case PYTHON_MODULE:
        return path_starts_module(&paths->starts, node) ? NODE_NAMESPACE : NODE_PLAIN;
    case PYTHON_TYPE:
    case PYTHON_FRAME:
    case PYTHON_GENERATOR:
    case PYTHON_HAMT_NODE:
        return NODE_NAMESPACE;
    case PYTHON_CELL:
    case PYTHON_LRU_LINK:
        return NODE_INTERNAL;
    default:
        return role_of_other_object(paths, node, type);
    }
}
