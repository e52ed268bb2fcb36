#include "snapshot/holders/subject.h"

#include "base/text.h"

static const char *const CODE_TYPES[] = {
    "builtin_function_or_method", "classmethod",       "classmethod_descriptor", "code",     "function",
    "getset_descriptor",          "member_descriptor", "method_descriptor",      "property", "staticmethod",
    "wrapper_descriptor",
};
static const char *const CONTAINER_TYPES[] = {"cell", "dict", "frozenset", "list", "method", "set", "tuple"};
static const char *const COROUTINE_TYPES[] = {"async_generator", "coroutine"};
static const char *const WHOLE_TYPES[] = {"code", "traceback"};
/* A package's types are arrays, tables or layers. PyTorch's other packages have types that hold the user's own. */
static const char *const WHOLE_PACKAGES[] = {"PIL",   "numpy",    "pandas",      "polars", "pyarrow",
                                             "scipy", "torch.nn", "torch.optim", "xarray"};

static bool is_listed(const char *name, const char *const *list, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (text_is_same(name, list[index]))
            return true;
    return false;
}

static bool is_in_package(const char *module, const char *package)
{
    return text_starts_with(module, package) && (!module[strlen(package)] || module[strlen(package)] == '.');
}

static uint8_t traits_of_type(const struct block_type *type)
{
    if (type->kind != TYPE_PYTHON)
        return 0;
    if (!type->module || text_is_same(type->module, "builtins")) {
        uint8_t traits = TRAIT_BUILTIN;

        if (is_listed(type->name, CODE_TYPES, ARRAY_LENGTH(CODE_TYPES)))
            traits |= TRAIT_CODE;
        if (is_listed(type->name, COROUTINE_TYPES, ARRAY_LENGTH(COROUTINE_TYPES)))
            traits |= TRAIT_COROUTINE;
        if (is_listed(type->name, WHOLE_TYPES, ARRAY_LENGTH(WHOLE_TYPES)))
            traits |= TRAIT_WHOLE;
        if (is_listed(type->name, CONTAINER_TYPES, ARRAY_LENGTH(CONTAINER_TYPES)))
            traits |= TRAIT_CONTAINER;
        return traits;
    }
    if (is_in_package(type->module, "greenlet") ||
        (is_in_package(type->module, "gevent") && text_is_same(type->name, "Greenlet")))
        return TRAIT_COROUTINE;
    for (size_t index = 0; index < ARRAY_LENGTH(WHOLE_PACKAGES); index++)
        if (is_in_package(type->module, WHOLE_PACKAGES[index]))
            return TRAIT_WHOLE;
    return 0;
}

void subject_init(struct subject *subject, struct paths *paths, const struct heap_map *map,
                  const struct memory_source *source)
{
    uint64_t most_bytes = 0;

    *subject = (struct subject){.map = map, .source = source, .paths = paths};
    subject->merged_types = census_merge_types(map);
    subject->traits = memory_allocate(map->types.count, sizeof *subject->traits);
    for (size_t type = 0; type < map->types.count; type++)
        subject->traits[type] = traits_of_type(&map->types.items[type]);
    VECTOR_EACH (block, &map->blocks)
        most_bytes += block->words < BLOCK_MOST_WORDS ? (uint64_t)(block->words + block->folded_words) * WORD
                                                      : census_block_bytes(map, source, block);
    while (most_bytes >> subject->unit_bits > UINT32_MAX)
        subject->unit_bits++;
}

void subject_deinit(struct subject *subject)
{
    free(subject->merged_types);
    free(subject->traits);
}

/* What one node loses by rounding goes to the next, so that many small blocks still add up. */
uint32_t *subject_compact_sizes(const struct subject *subject, const uint32_t *nodes, uint32_t count)
{
    uint32_t *sizes = memory_allocate(count, sizeof *sizes);
    uint64_t left_over = 0;

    for (uint32_t index = 1; index < count; index++) {
        uint64_t bytes = left_over + subject_bytes(subject, nodes ? nodes[index] : index);

        sizes[index] = (uint32_t)(bytes >> subject->unit_bits);
        left_over = bytes - ((uint64_t)sizes[index] << subject->unit_bits);
    }
    return sizes;
}
