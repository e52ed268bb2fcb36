#include "snapshot/python/dicts.h"

#include "snapshot/python/strings.h"

/* The word before an array of values, from 3.13. */
struct values_header {
    uint8_t capacity;
    uint8_t size;
    uint8_t is_inline;
    uint8_t is_valid;
};

uint64_t python_dict_values(const struct python_object *dict)
{
    uint64_t values = python_object_field(dict, PYTHON_DICT_VALUES);

    return values && dict->python->layout->values_place == PYTHON_VALUES_INLINE ? values + WORD : values;
}

void python_dict_visit(struct python_heap *python, uint64_t dict, python_entry_visitor *visit, void *context)
{
    struct python_object object;

    if (python_object_load(&object, python, dict) && python_type_is_dict(object.type))
        python_keys_visit(python, python_object_field(&object, PYTHON_DICT_KEYS), python_dict_values(&object), visit,
                          context);
}

uint64_t python_dict_get(struct python_heap *python, uint64_t dict, const char *name)
{
    struct python_object object;

    if (!python_object_load(&object, python, dict) || !python_type_is_dict(object.type))
        return 0;
    return python_keys_get(python, python_object_field(&object, PYTHON_DICT_KEYS), python_dict_values(&object), name);
}

/* No symbol leads to it, but each of its keys is an interned string and is its own value. */
bool python_dict_is_interned_table(const struct python_object *dict)
{
    enum { FEWEST_ENTRIES = 512, SAMPLE = 128 };
    struct python_heap *python = dict->python;
    struct python_keys keys;

    if (python_object_field(dict, PYTHON_OBJECT_SIZE) < FEWEST_ENTRIES ||
        !python_keys_read(python, python_object_field(dict, PYTHON_DICT_KEYS), &keys))
        return false;
    size_t found = 0;
    for (uint64_t index = 1; index <= MIN(keys.count, FEWEST_ENTRIES) && found < SAMPLE; index++) {
        uint64_t pair[2];

        memory_source_read(python->source, keys.entries + index * keys.entry_words * WORD - sizeof pair, pair,
                           sizeof pair);
        if (pair[0] != pair[1] || (pair[0] && !python_string_is_interned(python, pair[0])))
            return false;
        found += pair[0] != 0;
    }
    return found == SAMPLE;
}

/* An array of values is never shorter than the table that names them: the table stops growing first. */
static struct python_attributes separate_values(const struct python_object *object, uint64_t values)
{
    enum { MOST_SHARED_KEYS = 64 };
    struct python_keys keys;

    if (!values || !python_keys_read(object->python, object->type->shared_keys, &keys))
        return (struct python_attributes){0};
    return (struct python_attributes){.values = values, .count = MIN(keys.count, MOST_SHARED_KEYS)};
}

static struct python_attributes inline_values(const struct python_object *object)
{
    uint64_t word = python_object_word(object, object->type->basic_size);
    struct values_header header;

    memcpy(&header, &word, sizeof header);
    if (!header.is_valid)
        return (struct python_attributes){0};
    return (struct python_attributes){
        .values = object->address + object->type->basic_size + WORD, .count = header.capacity, .is_inline = true};
}

struct python_attributes python_attributes_find(const struct python_object *object)
{
    const struct python_type *type = object->type;
    const struct python_layout *layout = object->python->layout;

    if (type->dict_offset) {
        uint64_t end = 0;

        if (type->dict_offset < 0)
            end = roundup(type->basic_size + python_object_item_count(object) * type->item_size, WORD);
        return (struct python_attributes){.dict = python_object_word(object, (int64_t)(end + type->dict_offset))};
    }
    if (!(type->flags & PYTHON_HAS_MANAGED_DICT))
        return (struct python_attributes){0};
    uint64_t dict = python_object_word(object, -layout->managed_dict);
    if (layout->values_place == PYTHON_VALUES_OR_DICT && dict % 2)
        return separate_values(object, dict + 1);
    if (!dict && layout->values_place == PYTHON_VALUES_BEFORE_DICT)
        return separate_values(object, python_object_word(object, -layout->managed_dict - WORD));
    if (!dict && type->flags & PYTHON_HAS_INLINE_VALUES)
        return inline_values(object);
    return (struct python_attributes){.dict = dict};
}

uint64_t python_instance_dict(struct python_heap *python, uint64_t address)
{
    struct python_object object;

    return python_object_load(&object, python, address) ? python_attributes_find(&object).dict : 0;
}

void python_attributes_visit(struct python_heap *python, uint64_t address, python_entry_visitor *visit, void *context)
{
    struct python_object object;

    if (!python_object_load(&object, python, address))
        return;
    struct python_attributes attributes = python_attributes_find(&object);
    if (attributes.values)
        python_keys_visit(python, object.type->shared_keys, attributes.values, visit, context);
    else
        python_dict_visit(python, attributes.dict, visit, context);
}
