#include "snapshot/python/parts.h"

#include "snapshot/python/dicts.h"
#include "snapshot/python/numpy_arrays.h"
#include "snapshot/python/word_arrays.h"

struct part_walk {
    const struct python_object *object;
    python_part_visitor *visit;
    void *context;
};

static uint64_t field(const struct part_walk *walk, unsigned offset)
{
    return python_object_field(walk->object, offset);
}

static void add(const struct part_walk *walk, uint64_t address, uint64_t size, enum python_part_kind kind)
{
    if (address)
        walk->visit(walk->context, (struct python_part){address, size, kind});
}

/* A str may have a copy in UTF-8, and until 3.11 one in wchar_t. Only that of a subclass has its text elsewhere. */
static void add_string_parts(const struct part_walk *walk)
{
    enum { WIDE_TEXT = 40, LAST_MINOR_WITH_WIDE_TEXT = 11 };
    const struct python_object *string = walk->object;
    const struct python_layout *layout = string->python->layout;
    uint64_t state = field(walk, PYTHON_STRING_STATE) >> layout->string_flags_shift;
    uint64_t length = field(walk, PYTHON_OBJECT_SIZE) + 1;

    if (layout->minor <= LAST_MINOR_WITH_WIDE_TEXT && field(walk, WIDE_TEXT) != string->address + layout->compact_data)
        add(walk, field(walk, WIDE_TEXT), length * sizeof(uint32_t), PART_DATA);
    if (state & PYTHON_IS_COMPACT && state & PYTHON_IS_ASCII)
        return;
    add(walk, python_object_word(string, layout->ascii_data + WORD), python_object_word(string, layout->ascii_data) + 1,
        PART_DATA);
    if (!(state & PYTHON_IS_COMPACT))
        add(walk, python_object_word(string, layout->compact_data),
            length * (state >> PYTHON_KIND_SHIFT & PYTHON_KIND_MASK), PART_DATA);
}

static void add_numpy_parts(const struct part_walk *walk)
{
    static const enum python_part_kind kinds[] = {
        [NUMPY_DATA] = PART_DATA, [NUMPY_OBJECTS] = PART_TABLE, [NUMPY_MIXED] = PART_OPAQUE};
    struct numpy_array array = numpy_array_read(walk->object);

    add(walk, array.shape, array.shape_size, PART_DATA);
    if (array.owns_data)
        add(walk, array.data, array.size, kinds[array.contents]);
}

/* Only a guessed block needs the table's size, which takes a read. */
static void add_keys(const struct part_walk *walk, uint64_t table)
{
    struct python_heap *python = walk->object->python;
    struct python_keys keys = {.size = WORD};

    if (python->map->blocks.items[heap_map_find(python->map, table)].origin != ORIGIN_GUESSED ||
        python_keys_read(python, table, &keys))
        add(walk, table, keys.size, PART_TABLE);
}

static void add_dict_parts(const struct part_walk *walk)
{
    enum { IS_INLINE_BYTE = 2 };
    struct python_heap *python = walk->object->python;
    uint64_t values = field(walk, PYTHON_DICT_VALUES);
    uint8_t is_inline = 0;

    if (!values) {
        add_keys(walk, field(walk, PYTHON_DICT_KEYS));
        return;
    }
    add(walk, field(walk, PYTHON_DICT_KEYS), WORD, PART_OPAQUE);
    if (python->layout->values_place == PYTHON_VALUES_INLINE)
        memory_source_read(python->source, values + IS_INLINE_BYTE, &is_inline, sizeof is_inline);
    if (!is_inline)
        add(walk, values, WORD, PART_TABLE);
}

/* Following the links between the nodes instead would take a read for each. */
static void add_ordered_dict_parts(const struct part_walk *walk)
{
    struct python_array nodes;

    add(walk, field(walk, ORDERED_DICT_NODES), field(walk, ORDERED_DICT_NODES_LENGTH) * WORD, PART_TABLE);
    python_array_init(&nodes, walk->object->python, field(walk, ORDERED_DICT_NODES),
                      field(walk, ORDERED_DICT_NODES_LENGTH));
    while (python_array_next(&nodes))
        for (size_t index = 0; index < nodes.count; index++)
            add(walk, nodes.words[index], ORDERED_DICT_NODE_SIZE, PART_TABLE);
}

static void add_deque_parts(const struct part_walk *walk)
{
    enum { SPARE_COUNT = 72, SPARE_BLOCKS = 80, MOST_SPARES = 16, FIRST_MINOR_WITH_SPARES = 11 };
    struct python_heap *python = walk->object->python;
    uint64_t length = python_allow_words(python, field(walk, PYTHON_OBJECT_SIZE));
    uint64_t end = field(walk, DEQUE_FIRST_INDEX) % DEQUE_BLOCK_ITEMS + MAX(length, 1);
    uint64_t block = field(walk, DEQUE_FIRST_BLOCK);

    for (uint64_t start = 0; start < end && block; start += DEQUE_BLOCK_ITEMS) {
        add(walk, block, DEQUE_NEXT_BLOCK + WORD, PART_TABLE);
        block = memory_source_word(python->source, block + DEQUE_NEXT_BLOCK);
    }
    if (python->minor >= FIRST_MINOR_WITH_SPARES)
        for (unsigned spare = 0; spare < MIN(field(walk, SPARE_COUNT), MOST_SPARES); spare++)
            add(walk, field(walk, SPARE_BLOCKS + spare * WORD), DEQUE_NEXT_BLOCK + WORD, PART_TABLE);
}

static void add_set_parts(const struct part_walk *walk)
{
    uint64_t small_table = walk->object->address + walk->object->python->layout->header_extra + PYTHON_SET_SMALL_TABLE;

    if (field(walk, PYTHON_SET_TABLE) != small_table)
        add(walk, field(walk, PYTHON_SET_TABLE), (field(walk, PYTHON_SET_MASK) + 1) * 2 * WORD, PART_TABLE);
}

static void add_type_parts(const struct part_walk *walk)
{
    const struct python_object *type = walk->object;

    add(walk, field(walk, PYTHON_TYPE_DOC), 1, PART_DATA);
    add_keys(walk, python_object_word(type, type->python->layout->heap_type_name + PYTHON_HEAP_KEYS));
}

static void add_array_parts(const struct part_walk *walk)
{
    enum { ITEMS = 24, CAPACITY = 32, FORMAT = 40, FORMAT_ITEM_SIZE = 4 };
    uint8_t item_size = 0;

    memory_source_read(walk->object->python->source, field(walk, FORMAT) + FORMAT_ITEM_SIZE, &item_size, 1);
    add(walk, field(walk, ITEMS), field(walk, CAPACITY) * MIN(MAX(item_size, 1), WORD), PART_DATA);
}

/* It errs on the short side, as some types leave out their last field. */
static void add_own_memory(const struct part_walk *walk)
{
    const struct python_object *object = walk->object;
    const struct python_type *type = object->type;
    uint64_t size = type->basic_size - WORD;

    if (type->kind == PYTHON_STRING)
        size = object->python->layout->ascii_data + field(walk, PYTHON_OBJECT_SIZE);
    else if (type->item_size && type->kind != PYTHON_GENERATOR && type->kind != PYTHON_FRAME)
        size += python_object_item_count(object) * type->item_size;
    add(walk, object->address - type->prefix, type->prefix + size, PART_TABLE);
}

void python_parts_visit(const struct python_object *object, python_part_visitor *visit, void *context)
{
    const struct part_walk walk = {object, visit, context};

    if (object->end == UINT64_MAX)
        add_own_memory(&walk);
    if (object->type->flags & PYTHON_HAS_MANAGED_DICT && object->python->layout->values_place != PYTHON_VALUES_INLINE) {
        struct python_attributes attributes = python_attributes_find(object);

        add(&walk, attributes.values, attributes.count * WORD, PART_TABLE);
    }
    VECTOR_EACH (offset, &object->type->buffers)
        add(&walk, python_object_word(object, *offset), WORD, PART_DATA);
    switch (object->type->kind) {
    case PYTHON_STRING:
        add_string_parts(&walk);
        break;
    case PYTHON_BYTEARRAY:
        add(&walk, field(&walk, PYTHON_BYTEARRAY_DATA), field(&walk, PYTHON_BYTEARRAY_CAPACITY), PART_DATA);
        break;
    case PYTHON_ARRAY:
        add_array_parts(&walk);
        break;
    case PYTHON_NUMPY_ARRAY:
        add_numpy_parts(&walk);
        break;
    case PYTHON_LIST:
        add(&walk, field(&walk, PYTHON_LIST_ITEMS), field(&walk, PYTHON_LIST_CAPACITY) * WORD, PART_TABLE);
        break;
    case PYTHON_ORDERED_DICT:
        add_ordered_dict_parts(&walk);
        add_dict_parts(&walk);
        break;
    case PYTHON_DICT:
        add_dict_parts(&walk);
        break;
    case PYTHON_SET:
        add_set_parts(&walk);
        break;
    case PYTHON_DEQUE:
        add_deque_parts(&walk);
        break;
    case PYTHON_TYPE:
        add_type_parts(&walk);
        break;
    default:
        break;
    }
}

unsigned python_table_field(const struct python_type *type)
{
    if (type->kind == PYTHON_LIST)
        return PYTHON_LIST_ITEMS;
    if (type->kind == PYTHON_SET)
        return PYTHON_SET_TABLE;
    return python_type_is_dict(type) ? PYTHON_DICT_KEYS : 0;
}

/* How much of the table has entries. For a dict whose table cannot be read, this is too little. */
static uint64_t used_table_size(const struct python_object *container, uint64_t table)
{
    struct python_keys keys;

    if (container->type->kind == PYTHON_LIST)
        return python_object_field(container, PYTHON_OBJECT_SIZE) * WORD;
    if (container->type->kind == PYTHON_SET)
        return (python_object_field(container, PYTHON_SET_MASK) + 1) * 2 * WORD;
    if (!python_keys_read(container->python, table, &keys))
        return 0;
    return keys.entries - table + keys.count * keys.entry_words * WORD;
}

void python_table_make_readable(const struct python_object *container)
{
    enum { MOST_REFRESHES = 16 };
    struct python_heap *python = container->python;
    uint64_t table = python_object_field(container, python_table_field(container->type));
    uint64_t size = used_table_size(container, table);
    const struct source_region *region = memory_source_region(python->source, table);

    if ((region && size <= region->end - table) || python->refreshes == MOST_REFRESHES)
        return;
    python->refreshes++;
    memory_source_refresh(python->source);
}
