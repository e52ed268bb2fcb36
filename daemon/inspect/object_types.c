#include "daemon/inspect/object_types.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/interner.h"

enum {
    LEAST_HEAP_BYTES = 4 << 20,
    MOST_LOOKS = 256,
    HEAD_WORDS = 8,
    PREFIX_WORDS = 2, /* the collector's links, and an instance's dict, may each come before the object */
    MOST_PREFIX_WORDS = 4,
    NAME_AFTER_TYPE = 2, /* in a type object: its own type, a size, and then its name */
    MOST_METATYPES = 3,
    NAME_SIZE = 64,
    COUNT_BITS = 32,
    KEY_NUMBER_SHIFT = 40, /* leaves the 24 bits that a series' number has */
    NO_TYPE = 1,           /* in `names_by_type` */
};

/* The word of an object that points to its type. A reference count comes before it, or, in a free-threaded build, a
 * thread's id and two counts. */
enum { USUAL_TYPE_WORD = 1, FREE_THREADED_TYPE_WORD = 3 };

struct reader {
    const struct areas *areas;
    struct map names_by_type; /* by address and word: NO_TYPE, or an id in `names` plus that */
    struct interner names;
};

/* Reading a page that is not in use would map it, and reading a device might disturb it. */
static bool read_words(const struct reader *reader, uint64_t address, uint64_t *words, size_t count)
{
    size_t size = count * sizeof *words;

    return address % sizeof *words == 0 && address < UINT64_MAX - size &&
           areas_count(reader->areas, address, address + size, PAGE_RESIDENT, PAGE_RESIDENT) == size &&
           pread(reader->areas->memory, words, size, (off_t)address) == (ssize_t)size;
}

/* The types of a type lead to `type`, which is its own. */
static bool is_type(const struct reader *reader, uint64_t address, size_t type_word)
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

static bool read_name(const struct reader *reader, uint64_t type, size_t type_word, char name[NAME_SIZE])
{
    uint64_t address = 0;
    size_t length = 0;

    if (!read_words(reader, type + (type_word + NAME_AFTER_TYPE) * sizeof address, &address, 1) ||
        pread(reader->areas->memory, name, NAME_SIZE - 1, (off_t)address) < 1)
        return false;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '.')
        length++;
    return length && !name[length];
}

/* Returns NULL if `address` is not that of a type. */
static const char *name_type(struct reader *reader, uint64_t address, size_t type_word)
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

/* The rest of the word may hold flags. A list's array has a pointer there, and perhaps one to a type after it. */
static bool is_reference_count(uint64_t word)
{
    return (uint32_t)word && !(uint16_t)(word >> COUNT_BITS);
}

/* Returns NULL for a block that is no object, such as a list's array or a dict's table. */
static const char *name_object(struct reader *reader, const struct live_block *block)
{
    uint64_t words[HEAD_WORDS] = {0};
    const char *name = NULL;

    if (!read_words(reader, block->address, words, MIN(block->size / sizeof *words, HEAD_WORDS)))
        return NULL;
    for (const uint64_t *object = words; !name && object <= words + MOST_PREFIX_WORDS; object += PREFIX_WORDS) {
        if (is_reference_count(*object))
            name = name_type(reader, object[USUAL_TYPE_WORD], USUAL_TYPE_WORD);
        if (!name)
            name = name_type(reader, object[FREE_THREADED_TYPE_WORD], FREE_THREADED_TYPE_WORD);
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
                         struct reader *reader)
{
    size_t looks = MIN(set->count, MOST_LOOKS);
    size_t left = looks;

    for (const struct live_block *block = set->blocks; left && block < set->blocks + set->capacity; block++) {
        if (!block->address)
            continue;
        left--;
        const char *name = name_object(reader, block);
        if (!name)
            continue;
        struct resident_key key = {RESIDENT_OBJECTS, hash_name(name),
                                   accounts_counter_set(accounts, block->counter_set)->key.stack_id};
        struct resident_point *sum = resident_log_sum(log, key, name);
        uint64_t blocks = accounts_weight(accounts, block) * set->count / looks;
        sum->blocks += blocks;
        sum->bytes += blocks * block->size;
        sum->resident_bytes = sum->bytes;
    }
}

void object_types_measure(struct resident_log *log, const struct accounts *accounts, const struct areas *areas)
{
    struct reader reader = {.areas = areas};

    for (size_t heap = HEAP_COUNT; areas->memory >= 0 && heap < accounts->heap_count; heap++)
        if (strcmp(accounts->heaps[heap].name, "python") == 0 && accounts->heaps[heap].live_bytes >= LEAST_HEAP_BYTES)
            measure_heap(log, accounts, &accounts->states[heap].blocks, &reader);
    map_deinit(&reader.names_by_type);
    interner_deinit(&reader.names);
}
