#include "snapshot/holders/paths_steps.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "python/frame_layout.h"
#include "snapshot/holders/paths_names.h"
#include "snapshot/holders/paths_roles.h"
#include "snapshot/python/dicts.h"
#include "store/tables/stored_snapshot.h"

enum { MOST_SEARCHED_BYTES = 1 << 22 };

static const struct path_step no_step = {.kind = STEP_NONE};
static const struct path_step element_step = {.kind = STEP_ELEMENT, .text = "[...]"};

static struct path_step start_step(const char *text, const char *place)
{
    return (struct path_step){.kind = STEP_START, .text = text, .place = place};
}

static struct path_step name_step(struct paths *paths, uint32_t owner, const char *name)
{
    return (struct path_step){
        .kind = STEP_NAME, .text = path_keep(paths, ".%s", name), .owner = path_block(paths, owner)->type};
}

static struct path_step type_step(struct paths *paths, uint32_t node)
{
    const char *name = path_type_name(paths, node);

    return name ? (struct path_step){.kind = STEP_TYPE, .text = path_keep(paths, ".%s", name)} : no_step;
}

static struct path_step nameless_start(struct paths *paths, uint32_t node, const char *place)
{
    struct path_step step = start_step(path_type_name(paths, node) ?: "a block", place);

    step.is_nameless = true;
    return step;
}

static struct path_step variable_start(struct paths *paths, uint32_t node, uint64_t name, uint64_t code)
{
    const char *text = path_variable_name(paths, name);
    const char *place = path_place_in_code(paths, code);

    return text ? start_step(text, place) : nameless_start(paths, node, place);
}

static struct path_step slot_start(struct paths *paths, uint32_t node, const struct python_slot *slot)
{
    if (slot->role == SLOT_NAMES)
        return start_step("locals()", path_place_in_code(paths, slot->code));
    uint64_t name = slot->role == SLOT_VARIABLE ? python_code_variable_name(paths->python, slot->code, slot->index) : 0;
    return variable_start(paths, node, name, slot->code);
}

static const struct python_slot *find_running_slot(const struct paths *paths, uint32_t node)
{
    uint32_t number = map_get(&paths->starts.local_numbers, node);

    return number ? &paths->frames->locals.items[number - 1].slot : NULL;
}

static struct path_step global_start(struct paths *paths, uint32_t node)
{
    const struct block_type *global = &paths->python->map->types.items[path_block(paths, node)->type];
    const struct python_type *class = path_class(paths, node);

    if (class)
        return start_step(path_keep(paths, "%s.%s", class->module ?: "builtins", class->name), NULL);
    return start_step(global->name ?: "a global", path_keep(paths, " in %s", global->module ?: "a module"));
}

static const char *place_of_root(const struct paths *paths, uint32_t node)
{
    uint32_t number = map_get(&paths->starts.thread_numbers, node);
    enum heap_verdict verdict = path_block(paths, node)->verdict;

    if (verdict == BLOCK_GARBAGE)
        return " in garbage";
    if (verdict == BLOCK_LOST)
        return " that nothing points to";
    if (!number)
        return " " HOLDER_UNKNOWN_WORDS;
    const struct thread_root *root = &paths->graph->thread_roots.items[number - 1];
    if (root->is_in_kernel)
        return " registered with epoll or a timer";
    if (root->is_tls)
        return " in a thread-local variable";
    return root->tid && root->tid == paths->python->source->pid ? " on the main " HOLDER_STACK_WORDS
                                                                : " on a " HOLDER_STACK_WORDS;
}

static struct path_step step_from_root(struct paths *paths, uint32_t node)
{
    const struct path_module *module = path_starts_module(&paths->starts, node);
    const struct python_slot *slot = find_running_slot(paths, node);

    if (module)
        return start_step(path_module_name(paths, module->dict), NULL);
    if (path_is_in_interpreter(paths, node) && !path_class(paths, node))
        return start_step(HOLDER_INTERPRETER_WORDS, NULL);
    if (path_block(paths, node)->origin == ORIGIN_GLOBAL)
        return global_start(paths, node);
    if (slot && path_block(paths, node)->verdict == BLOCK_REACHABLE)
        return slot_start(paths, node, slot);
    return nameless_start(paths, node, place_of_root(paths, node));
}

/* Returns the address of the first word of the owner that points into the node, or 0. The links that the cycle
 * collector has before an object are skipped. */
static uint64_t find_pointer(struct paths *paths, uint32_t owner, uint32_t node)
{
    const struct heap_map *map = paths->python->map;
    uint64_t target = heap_block_address(path_block(paths, node));
    uint64_t size = heap_map_size(map, path_block(paths, node));
    const struct heap_block *block = path_block(paths, owner);
    struct word_run run = {.address = heap_block_object(block)};
    uint64_t end = heap_block_address(block) + MIN(heap_map_size(map, block), (uint64_t)MOST_SEARCHED_BYTES);

    while (memory_source_next_run(paths->python->source, &run, end))
        for (size_t index = 0; index < run.count; index++)
            if (run.words[index] - target < size)
                return run.address + index * WORD;
    return 0;
}

/* A global that points to an object is that object's name. Without a symbol, the offset is the one that nm would give
 * in a build with symbols. */
static struct path_step step_from_global(struct paths *paths, uint32_t owner, uint32_t node)
{
    const struct memory_source *source = paths->python->source;
    struct path_step step = global_start(paths, owner);

    if (paths->python->map->types.items[path_block(paths, owner)->type].name)
        return no_step;
    uint64_t pointer = find_pointer(paths, owner, node);
    const struct source_region *region = memory_source_region(source, pointer);
    if (region && region->kind == REGION_MODULE)
        step.place =
            path_keep(paths, "%s (+0x%" PRIx64 ")", step.place, pointer - source->modules.items[region->module].bias);
    return step;
}

struct key_search {
    uint64_t value;
    uint64_t key;
    unsigned entries;
};

static bool compare_value(void *context, uint64_t key, uint64_t value)
{
    enum { MOST_ENTRIES = 1 << 16 };
    struct key_search *search = context;

    if (value == search->value)
        search->key = key;
    return !search->key && ++search->entries < MOST_ENTRIES;
}

static struct path_step attribute_step(struct paths *paths, uint32_t owner, const char *name)
{
    return name_step(paths, owner, name ?: "__dict__[...]");
}

static struct path_step child_step(struct paths *paths, uint32_t dict, uint64_t key)
{
    const char *name = path_child_name(paths, key);
    uint32_t owner = paths->previous[dict];

    if (!name)
        return element_step;
    if (isdigit((unsigned char)*name))
        return (struct path_step){.kind = STEP_ELEMENT, .text = path_keep(paths, "[%s]", name)};
    return name_step(paths, path_is_kind(paths, owner, PYTHON_DICT) ? paths->previous[owner] : owner, name);
}

static struct path_step function_variable_step(struct paths *paths, uint32_t node, uint64_t name, uint64_t code)
{
    struct path_step step = variable_start(paths, node, name, code);

    step.needs_keeper = true;
    return step;
}

/* The code of the function that has the node as its closure or its defaults. */
static uint64_t code_before(struct paths *paths, uint32_t node)
{
    return path_read_field(paths, paths->previous[node], PYTHON_FUNCTION_CODE);
}

static struct path_step step_from_dict(struct paths *paths, uint32_t dict, uint32_t node)
{
    struct key_search search = {.value = path_object(paths, node)};
    enum dict_use use = path_dict_use(paths, dict);

    if (use == DICT_OF_DATA || use == DICT_OF_RESULTS)
        return element_step;
    if (use == DICT_OF_THREADS)
        return no_step;
    python_dict_visit(paths->python, path_object(paths, dict), compare_value, &search);
    if (use == DICT_OF_CHILDREN)
        return child_step(paths, dict, search.key);
    if (use == DICT_OF_DEFAULTS)
        return function_variable_step(paths, node, search.key, code_before(paths, dict));
    uint32_t owner = paths->previous[dict];
    if (use != DICT_OF_GLOBALS && !path_starts_module(&paths->starts, dict) &&
        !path_is_kind(paths, owner, PYTHON_MODULE))
        return attribute_step(paths, owner, path_attribute_name(paths, search.key));
    /* IPython has one dict under both names, and its users know the second. */
    const char *name = path_global_name(paths, search.key);
    if (text_is_same(name, "_oh") && python_dict_get(paths->python, path_object(paths, dict), "Out") == search.value)
        name = "Out";
    return attribute_step(paths, owner, name);
}

static struct path_step step_from_tuple(struct paths *paths, uint32_t tuple, uint32_t node)
{
    struct python_heap *python = paths->python;
    bool is_closure = path_is_function_field(paths, tuple, PYTHON_FUNCTION_CLOSURE);

    if (!is_closure && !path_is_function_field(paths, tuple, PYTHON_FUNCTION_DEFAULTS))
        return element_step;
    uint64_t pointer = find_pointer(paths, tuple, node);
    uint64_t items = path_object(paths, tuple) + path_type(paths, tuple)->basic_size;
    if (pointer < items)
        return element_step;
    uint32_t index = (uint32_t)((pointer - items) / WORD);
    uint64_t code = code_before(paths, tuple);
    if (is_closure)
        return function_variable_step(paths, node, python_code_free_variable_name(python, code, index), code);
    /* The defaults belong to the last of the positional parameters. */
    index += python_code_argument_count(python, code) - (uint32_t)path_read_field(paths, tuple, PYTHON_OBJECT_SIZE);
    return function_variable_step(paths, node, python_code_variable_name(python, code, index), code);
}

struct slot_search {
    uint64_t object;
    struct python_slot slot;
};

static void compare_slot(void *context, const struct python_slot *slot)
{
    struct slot_search *search = context;

    if (slot->object == search->object && (!search->slot.object || slot->role < search->slot.role))
        search->slot = *slot;
}

static struct path_step step_from_frame(struct paths *paths, uint32_t owner, uint32_t node)
{
    struct slot_search search = {.object = path_object(paths, node)};

    if (path_is_kind(paths, owner, PYTHON_FRAME) && path_is_kind(paths, node, PYTHON_FRAME))
        return name_step(paths, owner, "f_back");
    if (path_is_kind(paths, owner, PYTHON_GENERATOR))
        python_generator_visit_slots(paths->python, path_object(paths, owner), compare_slot, &search);
    else
        python_frame_object_visit_slots(paths->python, path_object(paths, owner), compare_slot, &search);
    if (!search.slot.object)
        return type_step(paths, node);
    switch (search.slot.role) {
    case SLOT_VARIABLE:
    case SLOT_TEMPORARY:
    case SLOT_NAMES: {
        struct path_step step = slot_start(paths, node, &search.slot);

        step.needs_keeper = true;
        return step;
    }
    default:
        return type_step(paths, node);
    }
}

/* A node of a context's tree has each variable in the word before its value. */
static struct path_step step_from_context(struct paths *paths, uint32_t owner, uint32_t node)
{
    uint64_t pointer = find_pointer(paths, owner, node);
    uint32_t variable =
        path_node_of_object(paths->python->map, memory_source_word(paths->python->source, pointer - WORD));
    AUTO_FREE char *name = NULL;

    if (!path_is_instance(paths, variable, "_contextvars", "ContextVar"))
        return type_step(paths, node);
    /* The variable's own path may lead through this value. */
    if (!paths->is_naming_context_variable) {
        paths->is_naming_context_variable = true;
        name = paths_describe(paths, variable);
        paths->is_naming_context_variable = false;
    }
    return start_step(path_keep(paths, "%s.get()", name && !strpbrk(name, " <") ? name : "<ContextVar>"), NULL);
}

static const char *find_member(struct paths *paths, uint32_t owner, uint32_t node)
{
    VECTOR_EACH (member, &path_type(paths, owner)->members)
        if (member->name && memory_source_word(paths->python->source, path_object(paths, owner) + member->offset) ==
                                path_object(paths, node))
            return member->name;
    return NULL;
}

/* The fields that Python code reads by a name, though their types do not list them as members. */
static const char *find_getter(struct paths *paths, uint32_t owner, uint32_t node)
{
    if (path_is_kind(paths, owner, PYTHON_NUMPY_ARRAY) && !path_is_instance(paths, node, "numpy", "dtype"))
        return path_is_kind(paths, node, PYTHON_NUMPY_ARRAY) ? "base" : NULL;
    if (path_is_instance(paths, owner, "_contextvars", "ContextVar"))
        return "get()";
    if (path_is_instance(paths, owner, "builtins", "builtin_function_or_method"))
        return "__self__";
    return paths->python->map->types.items[path_block(paths, owner)->type].address == path_object(paths, node)
               ? "__class__"
               : NULL;
}

static struct path_step step_from_contents(struct paths *paths, uint32_t owner, uint32_t node)
{
    switch (path_type(paths, owner)->kind) {
    case PYTHON_DICT:
    case PYTHON_ORDERED_DICT:
        return step_from_dict(paths, owner, node);
    case PYTHON_TUPLE:
        return step_from_tuple(paths, owner, node);
    case PYTHON_LIST:
    case PYTHON_SET:
    case PYTHON_DEQUE:
    case PYTHON_LRU_CACHE:
        return element_step;
    case PYTHON_HAMT_NODE:
        return step_from_context(paths, owner, node);
    default: {
        const char *name = find_getter(paths, owner, node);

        return name ? name_step(paths, owner, name) : type_step(paths, node);
    }
    }
}

static bool is_method_decorator(const struct paths *paths, uint32_t node)
{
    return path_is_instance(paths, node, "builtins", "staticmethod") ||
           path_is_instance(paths, node, "builtins", "classmethod") ||
           path_is_instance(paths, node, "builtins", "property");
}

static struct path_step step_between_objects(struct paths *paths, uint32_t owner, uint32_t node)
{
    struct key_search search = {.value = path_object(paths, node)};
    enum python_kind kind = path_type(paths, owner)->kind;

    if (kind == PYTHON_CELL || kind == PYTHON_LRU_LINK ||
        (path_is_kind(paths, node, PYTHON_LRU_CACHE) && is_method_decorator(paths, owner)))
        return no_step;
    if (path_is_in_context_tree(paths, node))
        return no_step;
    if (kind == PYTHON_FRAME || kind == PYTHON_GENERATOR)
        return step_from_frame(paths, owner, node);
    const char *member = find_member(paths, owner, node);
    if (member)
        return name_step(paths, owner, member);
    uint64_t dict = python_instance_dict(paths->python, path_object(paths, owner));
    if (dict == search.value)
        return name_step(paths, owner, "__dict__");
    if (!dict)
        python_attributes_visit(paths->python, path_object(paths, owner), compare_value, &search);
    if (search.key)
        return attribute_step(paths, owner, path_attribute_name(paths, search.key));
    return step_from_contents(paths, owner, node);
}

static bool is_table_of_interned_strings(struct paths *paths, uint32_t node)
{
    struct python_object dict;

    return path_is_kind(paths, node, PYTHON_DICT) &&
           python_object_load(&dict, paths->python, path_object(paths, node)) && python_dict_is_interned_table(&dict);
}

static struct path_step find_step(struct paths *paths, uint32_t node)
{
    uint32_t owner = paths->previous[node];

    if (!owner)
        return step_from_root(paths, node);
    enum dict_use use = path_dict_use(paths, node);
    if (path_block(paths, node)->is_part || (use != DICT_OF_DATA && use != DICT_OF_GLOBALS && use != DICT_OF_DEFAULTS))
        return no_step;
    if (path_type(paths, owner) && path_type(paths, node))
        return step_between_objects(paths, owner, node);
    if (path_is_atexit_list(paths, node))
        return start_step("atexit.register", " (callbacks)");
    if (is_table_of_interned_strings(paths, node))
        return start_step("sys.intern", " (interned strings)");
    if (path_is_in_interpreter(paths, owner) && !path_class(paths, owner))
        return nameless_start(paths, node, " in " HOLDER_INTERPRETER_WORDS);
    if (path_block(paths, owner)->origin == ORIGIN_GLOBAL && !path_class(paths, owner))
        return step_from_global(paths, owner, node);
    return type_step(paths, node);
}

struct path_step path_step_to(struct paths *paths, uint32_t node)
{
    uint32_t number = map_get(&paths->step_numbers, node);

    if (number)
        return paths->steps.items[number - 1];
    struct path_step step = find_step(paths, node);
    *VECTOR_FOR_KEY(&paths->steps, &paths->step_numbers, node) = step;
    return step;
}
