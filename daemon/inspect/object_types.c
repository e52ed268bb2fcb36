#include "daemon/inspect/resident_series.h"

#include <ctype.h>

#include "python/object.h"

enum {
    LEAST_HEAP_BYTES = 4 << 20,
    MOST_BLOCKS_READ = 256,
    MOST_PREFIX_WORDS = PYTHON_PRE_HEADER_WORDS + PYTHON_GC_HEADER_WORDS, /* these may come before an object */
    HEAD_WORDS = MOST_PREFIX_WORDS + PYTHON_FREE_THREADED_TYPE_WORD + 1,
    MOST_METATYPES = 3,
    NAME_SIZE = 64,
    KEY_NUMBER_SHIFT = 40, /* leaves the 24 bits that a series' number has */
    NO_TYPE = 1,           /* in `names_by_type` */
};

struct type_reader {
    const struct address_space *space;
    struct map names_by_type; /* by address and type word: NO_TYPE, or that plus an id in `names` */
    struct interner names;
};

/* Reading a page that is not in use would map it, and reading a device might disturb it. */
static bool read_words(const struct type_reader *reader, uint64_t address, uint64_t *words, size_t count)
{
    size_t size = count * sizeof *words;

    return address % sizeof *words == 0 && address < UINT64_MAX - size &&
           address_space_count(reader->space, address, address + size, PAGE_RESIDENT, PAGE_RESIDENT) == size &&
           pread(reader->space->memory, words, size, (off_t)address) == (ssize_t)size;
}

/* The chain of a type's metatypes ends at Python's `type`, which is its own type. `type_word` is the index of the word
 * in which an object points to its type. */
static bool is_type(const struct type_reader *reader, uint64_t address, size_t type_word)
{
    for (int level = 0; level <= MOST_METATYPES; level++) {
        uint64_t next = 0;

        if (!read_words(reader, address + type_word * sizeof next, &next, 1))
            return false;
        if (next == address)
            return true;
        address = next;
    }
    return false;
}

static bool read_name(const struct type_reader *reader, uint64_t type, size_t type_word, char name[NAME_SIZE])
{
    uint64_t address = 0;
    size_t length = 0;

    if (!read_words(reader, type + (type_word + PYTHON_NAME_AFTER_TYPE) * sizeof address, &address, 1) ||
        pread(reader->space->memory, name, NAME_SIZE - 1, (off_t)address) < 1)
        return false;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '.')
        length++;
    return length && !name[length];
}

/* Returns NULL if `address` is not that of a type. */
static const char *name_type(struct type_reader *reader, uint64_t address, size_t type_word)
{
    uint64_t key = address << 2 | type_word;
    uint32_t known = map_get(&reader->names_by_type, key);
    char name[NAME_SIZE] = {0};

    if (!known) {
        bool is_named = is_type(reader, address, type_word) && read_name(reader, address, type_word, name);

        known = NO_TYPE + (is_named ? interner_add_text(&reader->names, name) : 0);
        map_put(&reader->names_by_type, key, known);
    }
    return known == NO_TYPE ? NULL : interner_text(&reader->names, known - NO_TYPE);
}

/* Returns NULL for a block that is not an object, such as a dict's table or a list's array. The latter may point to a
 * type in its second word, but has no reference count in its first. */
static const char *name_object(struct type_reader *reader, const struct live_block *block)
{
    uint64_t words[HEAD_WORDS] = {0};
    const char *name = NULL;

    if (!read_words(reader, block->address, words, MIN(block->size / sizeof *words, HEAD_WORDS)))
        return NULL;
    for (const uint64_t *object = words; !name && object <= words + MOST_PREFIX_WORDS;
         object += PYTHON_GC_HEADER_WORDS) {
        if (python_is_reference_count(*object))
            name = name_type(reader, object[PYTHON_TYPE_WORD], PYTHON_TYPE_WORD);
        if (!name)
            name = name_type(reader, object[PYTHON_FREE_THREADED_TYPE_WORD], PYTHON_FREE_THREADED_TYPE_WORD);
    }
    return name;
}

static uint32_t hash_name(const char *name)
{
    uint64_t hash = 0;

    for (; *name; name++)
        hash = hash_integer(hash + (unsigned char)*name);
    return (uint32_t)(hash >> KEY_NUMBER_SHIFT);
}

/* The blocks of a set lie in the order of their hashes, so the first few are a random sample. */
static void measure_heap(struct resident_log *log, const struct accounts *accounts, const struct live_set *set,
                         struct type_reader *reader)
{
    size_t sample_size = MIN(set->count, MOST_BLOCKS_READ);
    size_t left = sample_size;

    for (const struct live_block *block = set->blocks; left && block < set->blocks + set->capacity; block++) {
        if (!block->address)
            continue;
        left--;
        const char *name = name_object(reader, block);
        if (!name)
            continue;
        uint32_t stack_id = accounts_key(accounts, block)->stack_id;
        struct resident_key key = {.kind = RESIDENT_OBJECTS, .number = hash_name(name), .stack_id = stack_id};
        uint64_t blocks = accounts_weight(accounts, block) * set->count / sample_size;
        resident_log_add(log, key, name,
                         (struct resident_point){0, blocks, blocks * block->size, blocks * block->size});
    }
}

void object_types_measure(struct resident_log *log, const struct accounts *accounts, const struct address_space *space)
{
    struct type_reader reader = {.space = space};

    for (size_t heap = 0; space->memory >= 0 && heap < accounts->heap_count; heap++)
        if (accounts->heaps[heap].traits.holds_python_objects && accounts->heaps[heap].live_bytes >= LEAST_HEAP_BYTES)
            measure_heap(log, accounts, &accounts->states[heap].blocks, &reader);
    map_deinit(&reader.names_by_type);
    interner_deinit(&reader.names);
}
