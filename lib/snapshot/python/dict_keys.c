#include "snapshot/python/dict_keys.h"

#include "snapshot/python/strings.h"
#include "snapshot/python/word_arrays.h"

enum { HASHED_ENTRY_WORDS = 3, STRING_ENTRY_WORDS = 2, MOST_LOG2_SLOTS = 36 };

/* Only two thirds of a table's slots have an entry. */
static bool finish_keys(struct python_keys *keys, uint64_t address, uint64_t slots)
{
    uint64_t capacity = slots * 2 / 3;

    keys->size = keys->entries - address + capacity * keys->entry_words * WORD;
    return keys->count <= capacity;
}

static bool read_keys_of_3_10(struct memory_source *source, uint64_t address, struct python_keys *keys)
{
    struct {
        uint64_t references, slots, lookup, usable, count;
    } header;

    if (!memory_source_read(source, address, &header, sizeof header) || !header.slots ||
        header.slots >> MOST_LOG2_SLOTS || header.slots & (header.slots - 1))
        return false;
    unsigned log2_index = (header.slots > UINT8_MAX) + (header.slots > UINT16_MAX) + (header.slots > UINT32_MAX);
    keys->entries = address + sizeof header + (header.slots << log2_index);
    keys->count = header.count;
    keys->entry_words = HASHED_ENTRY_WORDS;
    return finish_keys(keys, address, header.slots);
}

bool python_keys_read(struct python_heap *python, uint64_t address, struct python_keys *keys)
{
    struct {
        uint64_t references;
        uint8_t log2_slots, log2_index_bytes, has_only_strings, lock;
        uint32_t version;
        uint64_t usable, count;
    } header;

    if (python->layout->values_place == PYTHON_VALUES_IN_DICT)
        return read_keys_of_3_10(python->source, address, keys);
    if (!memory_source_read(python->source, address, &header, sizeof header) || header.log2_slots > MOST_LOG2_SLOTS ||
        header.log2_index_bytes < header.log2_slots || header.log2_index_bytes > header.log2_slots + 3)
        return false;
    keys->entries = address + sizeof header + (1ULL << header.log2_index_bytes);
    keys->count = header.count;
    keys->entry_words = header.has_only_strings ? STRING_ENTRY_WORDS : HASHED_ENTRY_WORDS;
    return finish_keys(keys, address, 1ULL << header.log2_slots);
}

void python_keys_visit(struct python_heap *python, uint64_t table, uint64_t values, python_entry_visitor *visit,
                       void *context)
{
    struct python_keys keys;
    struct python_array array;
    uint64_t next_value = values;

    if (!python_keys_read(python, table, &keys))
        return;
    python_array_init(&array, python, keys.entries, keys.count * keys.entry_words);
    while (python_array_next(&array)) {
        for (size_t end = keys.entry_words; end <= array.count; end += keys.entry_words, next_value += WORD) {
            uint64_t value = values ? memory_source_word(python->source, next_value) : array.words[end - 1];

            if (value && !visit(context, array.words[end - 2], value))
                return;
        }
    }
}

struct name_search {
    struct python_heap *python;
    const char *name;
    size_t length;
    uint64_t value;
};

static bool compare_name(void *context, uint64_t key, uint64_t value)
{
    enum { LONGEST_NAME = 128 };
    struct name_search *search = context;
    struct python_heap *python = search->python;
    char text[LONGEST_NAME];

    if (memory_source_word(python->source, key + python->layout->header_extra + PYTHON_OBJECT_SIZE) == search->length &&
        python_string_read(python, key, text, sizeof text) && strcmp(text, search->name) == 0)
        search->value = value;
    return !search->value;
}

uint64_t python_keys_get(struct python_heap *python, uint64_t table, uint64_t values, const char *name)
{
    struct name_search search = {python, name, strlen(name), 0};

    python_keys_visit(python, table, values, compare_name, &search);
    return search.value;
}
