/* Tells the objects from the other blocks. An object has a reference count and a pointer to a type, after the prefix
 * that this type calls for, in a block of a size that suits it. An array can begin like that by chance, so a block that
 * some object has as a part is never an object itself. */
#include "python/object.h"
#include "snapshot/python/parts.h"
#include "snapshot/python/pybind_registry.h"
#include "snapshot/python/word_arrays.h"

enum {
    PREFIX_STEP = 2 * WORD,
    LARGEST_PREFIX = 2 * PREFIX_STEP,
    LARGEST_OFFSET = 3 * PREFIX_STEP, /* of an object in its block, which is all that the map can record */
    LARGEST_PART_HEADER = 64,
    POOL_SIZE = 1 << 14,
};

enum liveness { NOT_AN_OBJECT, ALIVE, DEAD };

struct identification {
    struct python_heap *python;
    struct heap_block *block;
    struct python_object object;
};

static bool is_guessed(const struct identification *state)
{
    return state->block->origin == ORIGIN_GUESSED;
}

/* Some types, such as datetime, leave out their last field, and others have more room than they declare. */
static bool has_suitable_size(const struct identification *state)
{
    enum { SLACK = 64 };
    const struct python_object *object = &state->object;
    const struct python_type *type = object->type;
    uint64_t room = object->end - object->address;

    if (is_guessed(state))
        return true;
    if (type->kind == PYTHON_STRING)
        return room > object->python->layout->ascii_data;
    if (room + WORD < type->basic_size)
        return false;
    if (type->kind == PYTHON_TUPLE || type->kind == PYTHON_BYTES || type->kind == PYTHON_INTEGER)
        return python_object_item_count(object) <= room / MAX(type->item_size, 1);
    return type->item_size || type->flags & PYTHON_HAS_GC || room <= 2ULL * type->basic_size + SLACK;
}

static bool has_collector_header(const struct python_object *object)
{
    return object->type->flags & PYTHON_HAS_GC && !object->python->layout->is_free_threaded;
}

static uint64_t next_in_generation(const struct python_object *object)
{
    return python_object_word(object, -(int64_t)PREFIX_STEP);
}

/* Whether the next object in the collector's list points back at this one. The lowest bits of a link are flags. */
static bool is_in_generation(const struct python_object *object)
{
    uint64_t next = next_in_generation(object) & -(uint64_t)WORD;

    return has_collector_header(object) && next &&
           (memory_source_word(object->python->source, next + WORD) & -(uint64_t)WORD) == object->address - PREFIX_STEP;
}

/* A program that is not position-independent has addresses that are as low as a high reference count. */
static bool has_pointer_for_count(const struct identification *state)
{
    uint64_t word = python_object_word(&state->object, 0);

    if (LIKELY(word < PYTHON_LOWEST_ADDRESS) || word % WORD || state->python->layout->is_free_threaded ||
        !memory_source_region(state->python->source, word) || is_in_generation(&state->object))
        return false;
    return state->block->origin != ORIGIN_PYMALLOC || python_type_of(state->python, word);
}

/* pymalloc puts a link in the first word of a slot that it frees, and leaves the rest. */
static bool has_link_of_free_slot(const struct identification *state)
{
    uint64_t link = state->object.copy[0];
    uint64_t slot = heap_block_address(state->block);

    return state->block->origin == ORIGIN_PYMALLOC &&
           (!link || (link / POOL_SIZE == slot / POOL_SIZE &&
                      (MAX(link, slot) - MIN(link, slot)) % (state->object.end - slot) == 0));
}

/* An object that waits on a free list has a count of 0, or from 3.14 a link in its place. */
static bool is_dead(const struct identification *state)
{
    enum { FIRST_MINOR_WITH_LINKS = 14 };
    const struct python_object *object = &state->object;
    uint64_t count = python_object_word(object, 0);
    bool may_be_link = state->python->minor >= FIRST_MINOR_WITH_LINKS && python_is_address(count) && count % WORD == 0;

    if (is_guessed(state))
        return false;
    if (state->python->layout->is_free_threaded)
        return state->block->origin == ORIGIN_ALLOCATOR && python_object_count(object) == PYTHON_HEADER_DEAD;
    if (has_collector_header(object) && !next_in_generation(object))
        return !count || may_be_link;
    if (has_collector_header(object))
        return !count && has_link_of_free_slot(state);
    if (object->type->kind == PYTHON_NUMBER || object->type->kind == PYTHON_INTEGER)
        return !count || (may_be_link && python_type_of(state->python, count) == object->type) ||
               has_link_of_free_slot(state);
    return has_link_of_free_slot(state);
}

static enum liveness judge(const struct identification *state)
{
    const struct python_object *object = &state->object;
    int64_t count = python_object_count(object);

    if (!has_suitable_size(state))
        return NOT_AN_OBJECT;
    if (count == PYTHON_HEADER_DEAD || count == PYTHON_HEADER_INVALID || has_pointer_for_count(state))
        return is_dead(state) ? DEAD : NOT_AN_OBJECT;
    if (!has_collector_header(object))
        return ALIVE;
    uint64_t next = next_in_generation(object);
    return (next ? python_is_address(next) : python_object_word(object, -(int64_t)WORD) < WORD) ? ALIVE : NOT_AN_OBJECT;
}

/* PYTHONMALLOC=debug and -X dev put the size, a letter and a row of guard bytes before each block, and do so twice for
 * one that pymalloc passes on to malloc. */
static uint64_t debug_header_size(const struct python_object *object)
{
    enum { MOST_HEADERS = 2 };
    const uint64_t guard = 0xfdfdfdfdfdfdfd;
    uint64_t size = 0;

    while (size < MOST_HEADERS * PREFIX_STEP && size + PREFIX_STEP <= object->copy_size &&
           object->copy[size / WORD + 1] >> CHAR_BIT == guard)
        size += PREFIX_STEP;
    return size;
}

/* Tries each prefix with the types that are known, or else with new ones, which may take a read. A guessed block
 * begins wherever a pointer leads, so also at the object itself. */
static enum liveness find_object(struct identification *state, bool with_new_types)
{
    struct python_object *object = &state->object;
    uint64_t type_offset = PYTHON_OBJECT_TYPE + state->python->layout->header_extra;
    uint64_t start = is_guessed(state) ? 0 : debug_header_size(object);
    uint64_t last_prefix = is_guessed(state) ? 0 : MIN(LARGEST_PREFIX, LARGEST_OFFSET - start);

    for (uint64_t prefix = 0; prefix <= last_prefix && start + prefix + type_offset < object->copy_size;
         prefix += PREFIX_STEP) {
        uint64_t address = object->copy[(start + prefix + type_offset) / WORD];

        object->address = object->copy_address + start + prefix;
        if (!python_is_address(address))
            continue;
        object->type = python_type_known(state->python, address);
        if (with_new_types && !object->type && python_object_count(object) != PYTHON_HEADER_INVALID)
            object->type = python_type_at(state->python, address);
        if (!object->type || (object->type->prefix != prefix && !is_guessed(state)))
            continue;
        enum liveness liveness = judge(state);
        if (liveness != NOT_AN_OBJECT)
            return liveness;
    }
    return NOT_AN_OBJECT;
}

static uint32_t block_type_of(struct python_heap *python, uint64_t address)
{
    struct python_type *type = python_type_known(python, address);

    type->block_type = heap_map_add_type(python->map, TYPE_PYTHON, type->name, type->module, address);
    if (type->block_type)
        *VECTOR_AT(&python->block_types, type->block_type) = type;
    return type->block_type;
}

static void set_part(const struct identification *state, struct heap_block *block, enum python_part_kind kind)
{
    if (block == state->block || block->origin == ORIGIN_GLOBAL)
        return;
    block->type = state->block->type;
    block->is_object = false;
    block->prefix = 0;
    block->is_free = false;
    block->is_part = true;
    block->is_data = kind == PART_DATA;
    /* A class's table of keys is shared with its instances. */
    if (block->origin != ORIGIN_GUESSED && state->block->origin != ORIGIN_GUESSED &&
        state->object.type->kind != PYTHON_TYPE)
        heap_map_fold(state->python->map, state->block, block);
}

static void mark_part(void *context, struct python_part part)
{
    const struct identification *state = context;
    struct heap_map *map = state->python->map;
    uint32_t number = part.kind == PART_OPAQUE ? 0 : heap_map_find(map, part.address);
    struct heap_block *block = &map->blocks.items[number];

    if (!number)
        return;
    if (block->origin != ORIGIN_GUESSED) {
        if (part.address - heap_block_address(block) <= LARGEST_PART_HEADER)
            set_part(state, block, part.kind);
        return;
    }
    /* The guessed block before an object's header usually belongs to something else. */
    if (heap_block_address(block) == part.address)
        set_part(state, block, part.kind);
    uint64_t end = part.address + python_allow_words(state->python, part.size / WORD) * WORD;
    for (block++; block < map->blocks.items + map->blocks.count && block->origin == ORIGIN_GUESSED &&
                  heap_block_address(block) < end;
         block++)
        set_part(state, block, part.kind);
}

/* Until 3.13, a dead float has the link to the next one in place of its type. The last has nothing that tells it from
 * any other zeros, so it is marked through those before it. */
static void mark_dead_floats(const struct identification *state)
{
    enum { FLOAT_SLOT = 32, LONGEST_LIST = 100, LAST_MINOR = 13 };
    struct python_heap *python = state->python;
    const uint64_t *words = state->object.copy;
    struct heap_block *last = NULL;

    if (python->minor > LAST_MINOR || state->block->origin != ORIGIN_PYMALLOC ||
        state->object.copy_size != FLOAT_SLOT || words[0] || heap_map_find(python->map, words[2]))
        return;
    uint64_t next = words[1];
    for (int step = 0; step < LONGEST_LIST && next; step++) {
        last = &python->map->blocks.items[heap_map_find(python->map, next)];
        if (heap_block_address(last) != next || last->words != FLOAT_SLOT / WORD || last->type ||
            memory_source_word(python->source, next))
            return;
        next = memory_source_word(python->source, next + WORD);
    }
    if (last && !next) {
        state->block->is_free = true;
        last->is_free = true;
    }
}

/* The smallest tables of keys have a free list. One that a dict has becomes its part, whatever this says. */
static bool is_dead_keys(const struct identification *state)
{
    enum { SLOTS = 8, SIZE_IN_3_10 = 168, SHAPE_MASK = 0xffffff, SMALLEST_WITH_STRINGS = 0x010303, SLACK = 16 };
    const uint64_t *words = state->object.copy;
    uint64_t size = state->object.end - state->object.copy_address;

    if (state->python->layout->values_place == PYTHON_VALUES_IN_DICT)
        return state->block->origin == ORIGIN_PYMALLOC && size - SIZE_IN_3_10 <= SLACK && !words[0] &&
               words[1] == SLOTS;
    return size - PYTHON_KEYS_SIZE <= SLACK && (!words[0] || python_is_address(words[0])) &&
           (words[1] & SHAPE_MASK) == SMALLEST_WITH_STRINGS;
}

static bool is_data(const struct python_type *type)
{
    return !(type->flags & PYTHON_HAS_GC) && !type->members.count &&
           (type->kind == PYTHON_INTEGER || type->kind == PYTHON_NUMBER || type->kind == PYTHON_STRING ||
            type->kind == PYTHON_BYTES);
}

static void identify_block(struct identification *state)
{
    struct heap_block *block = state->block;
    const struct python_object *object = &state->object;

    python_object_copy_block(&state->object, state->python, block);
    enum liveness liveness = find_object(state, false);
    if (liveness == NOT_AN_OBJECT)
        liveness = find_object(state, true);
    if (liveness != ALIVE) {
        block->is_free = liveness == DEAD || is_dead_keys(state);
        mark_dead_floats(state);
        return;
    }
    block->type =
        object->type->block_type ? object->type->block_type : block_type_of(state->python, object->type->address);
    if (!block->type)
        return;
    block->is_object = true;
    block->prefix = (object->address - object->copy_address) / PREFIX_STEP;
    block->is_data = is_data(object->type);
    python_parts_visit(object, mark_part, state);
}

void python_heap_identify(struct python_heap *python)
{
    struct identification state = {.python = python};
    struct heap_map *map = python->map;

    for (size_t number = 1; python->layout && number < map->blocks.count; number++) {
        state.block = &map->blocks.items[number];
        if (state.block->origin != ORIGIN_GLOBAL && !state.block->is_part && !state.block->is_free)
            identify_block(&state);
    }
    pybind_registry_weaken(python);
}
