#include "snapshot/python/references.h"

#include "python/object.h"
#include "snapshot/python/dicts.h"
#include "snapshot/python/frame_slots.h"
#include "snapshot/python/numpy_arrays.h"
#include "snapshot/python/parts.h"
#include "snapshot/python/word_arrays.h"

struct reference_walk {
    struct python_heap *python;
    reference_visitor *visit;
    void *context;
    bool is_repeat; /* some of these references have been visited, and so counted, already */
    struct python_object object;
};

static uint64_t field(const struct reference_walk *walk, unsigned offset)
{
    return python_object_field(&walk->object, offset);
}

/* The collector never frees a cycle through a reference that it does not see. So such a reference is given as counted
 * only if its target can be in no cycle. */
static enum reference_kind kind_of_unseen(const struct python_heap *python, uint64_t target)
{
    const struct python_type *type =
        python_type_of_block(python, &python->map->blocks.items[heap_map_find(python->map, target)]);

    return type && type->flags & PYTHON_HAS_GC ? REFERENCE_POSSIBLE : REFERENCE_COUNTED;
}

/* As for a member, REFERENCE_CERTAIN stands for a reference that is counted but unseen. */
static inline void add(const struct reference_walk *walk, uint64_t target, enum reference_kind kind)
{
    if (!target)
        return;
    if (kind == REFERENCE_CERTAIN)
        kind = kind_of_unseen(walk->python, target);
    walk->visit(walk->context, target, walk->is_repeat && kind == REFERENCE_COUNTED ? REFERENCE_POSSIBLE : kind);
}

/* Each entry of the array has `entry_words` words, of which those from `first` up to `end` are references. */
static void add_entries(const struct reference_walk *walk, uint64_t address, uint64_t count, unsigned entry_words,
                        unsigned first, unsigned end, enum reference_kind kind)
{
    struct python_array array;

    python_array_init(&array, walk->python, address, count * entry_words);
    while (python_array_next(&array))
        for (size_t entry = 0; entry + entry_words <= array.count; entry += entry_words)
            for (size_t word = first; word < end; word++)
                add(walk, array.words[entry + word], kind);
}

static void add_array(const struct reference_walk *walk, uint64_t address, uint64_t count, enum reference_kind kind)
{
    add_entries(walk, address, count, 1, 0, 1, kind);
}

/* The same for an array inside the object, most of which has been copied already. */
static void add_items(const struct reference_walk *walk, uint64_t address, uint64_t count, enum reference_kind kind)
{
    const struct python_object *object = &walk->object;
    uint64_t first = (address - object->copy_address) / WORD;

    count = address < object->end ? MIN(count, (object->end - address) / WORD) : 0;
    if (first + count > object->copy_size / WORD) {
        add_array(walk, address, count, kind);
        return;
    }
    for (uint64_t index = first; index < first + count; index++)
        add(walk, object->copy[index], kind);
}

/* A part that was allocated since the map was made lies where the map has whatever was there before. */
static bool is_part_in_map(const struct reference_walk *walk, const struct heap_block *block, struct python_part part)
{
    return !block->is_object && (!block->is_part || part.kind == PART_OPAQUE ||
                                 python_type_of_block(walk->python, block) == walk->object.type);
}

static void add_part(void *context, struct python_part part)
{
    const struct reference_walk *walk = context;
    const struct heap_map *map = walk->python->map;
    const struct heap_block *block = &map->blocks.items[heap_map_find(map, part.address)];

    if (block->origin != ORIGIN_GUESSED) {
        if (is_part_in_map(walk, block, part))
            walk->visit(walk->context, part.address, REFERENCE_CERTAIN);
        return;
    }
    if (heap_block_address(block) != part.address)
        block++;
    uint64_t end = part.address + MAX(python_allow_words(walk->python, part.size / WORD) * WORD, 1);
    for (; block < map->blocks.items + map->blocks.count && heap_block_address(block) < end; block++)
        if (!block->is_object)
            walk->visit(walk->context, heap_block_address(block), REFERENCE_CERTAIN);
}

static void add_members(const struct reference_walk *walk)
{
    const struct python_object *object = &walk->object;
    const struct python_type *type = object->type;
    uint64_t start = 0;

    if (type->kind == PYTHON_TUPLE)
        start = walk->python->layout->tuple_items + python_object_item_count(object) * WORD;
    VECTOR_EACH (member, &type->members)
        if (member->offset >= start)
            add(walk, python_object_word(object, member->offset), member->kind);
    if (type->known_size) {
        uint64_t items = type->item_size ? python_object_item_count(object) * type->item_size : 0;

        add_items(walk, object->address + type->known_size, (type->basic_size + items - type->known_size) / WORD,
                  REFERENCE_POSSIBLE);
    }
}

/* A dict at a positive offset is one of the members. */
static void add_attributes(const struct reference_walk *walk)
{
    if (walk->object.type->dict_offset >= 0 && !(walk->object.type->flags & PYTHON_HAS_MANAGED_DICT))
        return;
    struct python_attributes attributes = python_attributes_find(&walk->object);

    add(walk, attributes.dict, REFERENCE_COUNTED);
    if (attributes.is_inline)
        add_items(walk, attributes.values, attributes.count, REFERENCE_COUNTED);
    else
        add_array(walk, attributes.values, attributes.count, REFERENCE_COUNTED);
}

/* The table of interned strings has no counted references, yet it is all that keeps one that is immortal. */
static void add_dict(const struct reference_walk *walk)
{
    uint64_t values = python_dict_values(&walk->object);
    struct python_keys keys;

    if (!python_keys_read(walk->python, field(walk, PYTHON_DICT_KEYS), &keys))
        return;
    unsigned key = keys.entry_words - 2;
    if (values)
        add_array(walk, values, keys.count, REFERENCE_COUNTED);
    else if (python_dict_is_interned_table(&walk->object))
        add_entries(walk, keys.entries, keys.count, keys.entry_words, key, key + 1, REFERENCE_DOUBTFUL);
    else
        add_entries(walk, keys.entries, keys.count, keys.entry_words, key, key + 2, REFERENCE_COUNTED);
}

/* Leaves out the values. */
static void add_keys(const struct reference_walk *walk, uint64_t table)
{
    struct python_keys keys;

    if (table && python_keys_read(walk->python, table, &keys))
        add_entries(walk, keys.entries, keys.count, keys.entry_words, keys.entry_words - 2, keys.entry_words - 1,
                    REFERENCE_COUNTED);
}

/* The nodes have the same keys as the table, unless the methods of dict have changed it behind their back. */
static void add_keys_of_nodes(const struct reference_walk *walk)
{
    struct python_array nodes;
    uint64_t count = 0;

    python_array_init(&nodes, walk->python, field(walk, ORDERED_DICT_NODES), field(walk, ORDERED_DICT_NODES_LENGTH));
    while (python_array_next(&nodes))
        for (size_t index = 0; index < nodes.count; index++)
            count += nodes.words[index] != 0;
    if (count == field(walk, PYTHON_OBJECT_SIZE))
        add_keys(walk, field(walk, PYTHON_DICT_KEYS));
}

static void add_deque(const struct reference_walk *walk)
{
    uint64_t left = python_allow_words(walk->python, field(walk, PYTHON_OBJECT_SIZE));
    uint64_t block = field(walk, DEQUE_FIRST_BLOCK);

    for (uint64_t index = field(walk, DEQUE_FIRST_INDEX) % DEQUE_BLOCK_ITEMS; left && block; index = 0) {
        uint64_t count = MIN(left, DEQUE_BLOCK_ITEMS - index);

        add_array(walk, block + (1 + index) * WORD, count, REFERENCE_COUNTED);
        left -= count;
        block = memory_source_word(walk->python->source, block + DEQUE_NEXT_BLOCK);
    }
}

/* A view's data is usually kept by its base. */
static void add_numpy_array(const struct reference_walk *walk)
{
    struct numpy_array array = numpy_array_read(&walk->object);

    if (!array.owns_data)
        add(walk, array.data, REFERENCE_DOUBTFUL);
    else if (array.contents == NUMPY_OBJECTS)
        add_array(walk, array.data, array.size / WORD, REFERENCE_CERTAIN);
}

/* An int may be the only record of a native block's address. One that is the id of an object does not keep it. */
static void add_address_in_integer(const struct reference_walk *walk)
{
    const struct heap_map *map = walk->python->map;
    uint64_t digits = field(walk, PYTHON_INTEGER_DIGITS);
    uint64_t count = python_object_item_count(&walk->object);
    uint64_t value = (uint32_t)digits;

    if (count == PYTHON_ADDRESS_DIGITS)
        value |= digits >> 32 << PYTHON_DIGIT_BITS;
    if (count - 1 < PYTHON_ADDRESS_DIGITS && value % WORD == 0 && heap_map_may_hold(map, value) &&
        !map->blocks.items[heap_map_find(map, value)].is_object)
        add(walk, value, REFERENCE_DOUBTFUL);
}

static void add_contents(const struct reference_walk *walk)
{
    const struct python_object *object = &walk->object;
    const struct python_layout *layout = walk->python->layout;

    switch (object->type->kind) {
    case PYTHON_INTEGER:
        add_address_in_integer(walk);
        break;
    case PYTHON_NUMPY_ARRAY:
        add_numpy_array(walk);
        break;
    case PYTHON_TUPLE:
        add_items(walk, object->address + layout->tuple_items, field(walk, PYTHON_OBJECT_SIZE), REFERENCE_COUNTED);
        break;
    case PYTHON_HAMT_NODE:
        add_items(walk, object->address + layout->header_extra + PYTHON_HAMT_NODE_ITEMS,
                  field(walk, PYTHON_OBJECT_SIZE), REFERENCE_COUNTED);
        break;
    case PYTHON_LIST:
        add_array(walk, field(walk, PYTHON_LIST_ITEMS),
                  MIN(field(walk, PYTHON_OBJECT_SIZE), field(walk, PYTHON_LIST_CAPACITY)), REFERENCE_COUNTED);
        break;
    case PYTHON_ORDERED_DICT:
        add_keys_of_nodes(walk);
        add_dict(walk);
        break;
    case PYTHON_DICT:
        add_dict(walk);
        break;
    case PYTHON_SET:
        add_entries(walk, field(walk, PYTHON_SET_TABLE), field(walk, PYTHON_SET_MASK) + 1, 2, 0, 1, REFERENCE_COUNTED);
        break;
    case PYTHON_DEQUE:
        add_deque(walk);
        break;
    case PYTHON_TYPE:
        add_keys(walk, python_object_word(object, layout->heap_type_name + PYTHON_HEAP_KEYS));
        break;
    case PYTHON_FRAME:
        python_frame_object_visit(walk->python, object->address, walk->visit, walk->context);
        break;
    case PYTHON_GENERATOR:
        python_generator_visit(walk->python, object->address, walk->visit, walk->context);
        break;
    default:
        break;
    }
}

static bool may_move_while_read(const struct reference_walk *walk)
{
    enum { FEWEST_ITEMS = 1 << 12 };
    const struct memory_source *source = walk->python->source;

    return !source->is_still && !source->is_copy && python_table_field(walk->object.type) &&
           field(walk, PYTHON_OBJECT_SIZE) >= FEWEST_ITEMS;
}

/* A container that grows moves its table now and then, often to a mapping that is newer than the source's regions, and
 * may do so while the table is being read. That container is usually the very holder that is being looked for. */
static void add_growing_contents(struct reference_walk *walk, const struct heap_block *block)
{
    enum { MOST_ATTEMPTS = 3 };
    unsigned table_field = python_table_field(walk->object.type);
    uint64_t visited = 0;

    for (int attempt = 0; attempt <= MOST_ATTEMPTS; attempt++) {
        memory_source_forget(walk->python->source);
        python_object_copy_block(&walk->object, walk->python, block);
        if (field(walk, table_field) == visited || attempt == MOST_ATTEMPTS ||
            field(walk, PYTHON_OBJECT_TYPE) != walk->object.type->address)
            return;
        visited = field(walk, table_field);
        python_table_make_readable(&walk->object);
        add_contents(walk);
        walk->is_repeat = true;
    }
}

int64_t python_visit_references(struct python_heap *python, const struct heap_block *block, reference_visitor *visit,
                                void *context)
{
    struct reference_walk walk;
    struct python_object *object = &walk.object;

    walk.python = python;
    walk.visit = visit;
    walk.context = context;
    walk.is_repeat = false;
    object->type = python_type_of_block(python, block);
    object->address = heap_block_object(block);
    if (!object->type)
        return PYTHON_COUNT_CHANGED;
    python_object_copy_block(object, python, block);
    int64_t count = python_object_count(object);
    if (count == PYTHON_HEADER_DEAD || count == PYTHON_HEADER_INVALID ||
        field(&walk, PYTHON_OBJECT_TYPE) != object->type->address)
        return PYTHON_COUNT_CHANGED;

    if (object->type->flags & PYTHON_IS_HEAP_TYPE)
        add(&walk, object->type->address, REFERENCE_COUNTED);
    python_parts_visit(object, add_part, &walk);
    add_members(&walk);
    add_attributes(&walk);
    if (may_move_while_read(&walk))
        add_growing_contents(&walk, block);
    else
        add_contents(&walk);

    /* One reference to a link is that of its cache's list, which is left out: it would chain each entry to the next. */
    if (object->type->kind == PYTHON_LRU_LINK)
        count--;
    return count > 0 ? count : PYTHON_COUNT_UNKNOWN;
}
