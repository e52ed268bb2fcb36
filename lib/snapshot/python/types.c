#include "snapshot/python/types.h"

#include "python/object.h"
#include "snapshot/python/dict_keys.h"
#include "snapshot/python/members.h"
#include "snapshot/python/strings.h"

enum { LONGEST_NAME = 256, MOST_BASES = 256, NON_TYPE_BITS = 12, LARGEST_SIZE = 1 << 28 };

static uint64_t type_field(const struct python_heap *python, uint64_t type, unsigned field)
{
    return memory_source_word(python->source, type + python->layout->header_extra + field);
}

/* The type of a type is a metatype, and so on up to `type`, which is its own. */
static bool has_metatype(const struct python_heap *python, uint64_t type)
{
    enum { MOST_METATYPES = 16 };
    const uint64_t wanted = PYTHON_IS_METATYPE | PYTHON_IS_READY;

    for (int step = 0; step < MOST_METATYPES; step++) {
        uint64_t metatype = type_field(python, type, PYTHON_OBJECT_TYPE);

        if (!python_is_address(metatype) || metatype % WORD ||
            (type_field(python, metatype, PYTHON_TYPE_FLAGS) & wanted) != wanted)
            return false;
        if (metatype == type)
            return true;
        type = metatype;
    }
    return false;
}

/* Most words that are tried point to small blocks, or into blocks, which the map tells without a read. */
static bool has_room_for_type(const struct python_heap *python, uint64_t address)
{
    enum { LARGEST_PREFIX = 48 };
    uint32_t number = heap_map_find(python->map, address);
    const struct heap_block *block = &python->map->blocks.items[number];

    if (!number || block->origin == ORIGIN_GLOBAL || block->origin == ORIGIN_GUESSED)
        return true;
    return address - heap_block_address(block) <= LARGEST_PREFIX &&
           heap_map_size(python->map, block) > PYTHON_TYPE_SUBCLASSES;
}

static uint64_t find_module_name(struct python_heap *python, const struct python_type *type)
{
    return python_keys_get(python, type_field(python, type->dict, PYTHON_DICT_KEYS), 0, "__module__");
}

/* A static type has its module before the last dot of its tp_name, and a heap type has it in its dict. */
static void read_names(struct python_heap *python, struct python_type *type, const char *c_name)
{
    const char *dot = strrchr(c_name, '.');
    bool is_heap_type = type->flags & PYTHON_IS_HEAP_TYPE;
    uint64_t qualname = type->address + python->layout->heap_type_name + PYTHON_HEAP_QUALNAME;
    char text[LONGEST_NAME];

    if (is_heap_type && python_string_read(python, memory_source_word(python->source, qualname), text, sizeof text))
        type->name = text_copy(text);
    else
        type->name = text_copy(dot ? dot + 1 : c_name);

    if (is_heap_type && python_string_read(python, find_module_name(python, type), text, sizeof text))
        type->module = text_copy(text);
    else if (dot)
        type->module = text_format("%.*s", (int)(dot - c_name), c_name);
    else if (!is_heap_type)
        type->module = text_copy("builtins");
}

static uint32_t prefix_of(const struct python_heap *python, uint64_t flags)
{
    uint32_t words = 0;

    if (flags & PYTHON_HAS_GC && !python->layout->is_free_threaded)
        words += PYTHON_GC_HEADER_WORDS;
    if (flags & (PYTHON_HAS_MANAGED_DICT | PYTHON_HAS_MANAGED_WEAK_LIST))
        words += PYTHON_PRE_HEADER_WORDS;
    return words * WORD;
}

/* Returns NULL if the type's fields make no sense. Its base must have been added. */
static struct python_type *add_type(struct python_heap *python, uint64_t address, const struct python_type *base)
{
    uint64_t flags = type_field(python, address, PYTHON_TYPE_FLAGS);
    uint64_t basic_size = type_field(python, address, PYTHON_TYPE_BASIC_SIZE);
    uint64_t item_size = type_field(python, address, PYTHON_TYPE_ITEM_SIZE);
    int64_t dict_offset = (int64_t)type_field(python, address, PYTHON_TYPE_DICT_OFFSET);
    char c_name[LONGEST_NAME] = "";

    memory_source_text(python->source, type_field(python, address, PYTHON_TYPE_NAME), c_name, sizeof c_name);
    if (!(flags & PYTHON_IS_READY) || basic_size < PYTHON_OBJECT_SIZE || basic_size > LARGEST_SIZE ||
        item_size > LARGEST_SIZE || (!base && strcmp(c_name, "object") != 0))
        return NULL;

    struct python_type *type = memory_allocate(1, sizeof *type);
    *type = (struct python_type){.address = address,
                                 .base = base,
                                 .flags = flags,
                                 .basic_size = (uint32_t)basic_size,
                                 .item_size = (uint32_t)item_size,
                                 .prefix = prefix_of(python, flags),
                                 .dict = type_field(python, address, PYTHON_TYPE_DICT)};
    if (!(flags & PYTHON_HAS_MANAGED_DICT) && dict_offset % WORD == 0 && dict_offset == (int32_t)dict_offset)
        type->dict_offset = (int32_t)dict_offset;
    if (flags & PYTHON_IS_HEAP_TYPE)
        type->shared_keys =
            memory_source_word(python->source, address + python->layout->heap_type_name + PYTHON_HEAP_KEYS);
    python_members_find(python, type, c_name);
    *VECTOR_ADD(&python->types) = type;
    map_put(&python->type_numbers, address, (uint32_t)python->types.count);
    read_names(python, type, c_name);
    return type;
}

/* Adds the type, and before it each of its bases that is new. */
static struct python_type *read_type(struct python_heap *python, uint64_t address)
{
    uint64_t chain[MOST_BASES];
    size_t count = 0;
    struct python_type *type = NULL;

    for (uint64_t next = address; next && !type; type = python_type_known(python, next)) {
        if (count == MOST_BASES || next % WORD || !has_metatype(python, next))
            return NULL;
        chain[count++] = next;
        next = type_field(python, next, PYTHON_TYPE_BASE);
    }
    while (count--) {
        struct python_type *known = python_type_known(python, chain[count]);

        type = known ? known : add_type(python, chain[count], type);
        if (!type)
            break;
    }
    return type;
}

struct python_type *python_type_at(struct python_heap *python, uint64_t address)
{
    struct python_type *type = python_type_known(python, address);

    if (type || !python->layout || !python_is_address(address) || address % WORD)
        return type;
    if (!python->non_types)
        python->non_types = memory_allocate(1 << NON_TYPE_BITS, sizeof *python->non_types);
    uint64_t *recent = &python->non_types[hash_integer(address) >> (64 - NON_TYPE_BITS)];
    if (*recent == address)
        return NULL;
    if (has_room_for_type(python, address) && !(python->types.count >> BLOCK_TYPE_BITS))
        type = read_type(python, address);
    if (!type)
        *recent = address;
    return type;
}

const struct python_type *python_type_of(struct python_heap *python, uint64_t object)
{
    if (!python->layout || !object || object % WORD)
        return NULL;
    return python_type_at(python, type_field(python, object, PYTHON_OBJECT_TYPE));
}
