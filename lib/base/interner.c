#include "base/interner.h"

static uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;

    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, bytes + done, size - done < sizeof word ? size - done : sizeof word);
        hash = hash_integer(hash ^ word);
    }
    return hash;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
    uint64_t key = hash_bytes(bytes, size);

    /* Strings whose hashes collide take the keys that follow. */
    for (uint32_t id; (id = map_get(&interner->ids, key)); key++) {
        const struct interned *known = &interner->strings.items[id - 1];

        if (known->size == size && memcmp(known->bytes, bytes, size) == 0)
            return id;
    }
    char *copy = memory_allocate(size + 1, 1);
    memcpy(copy, bytes, size);
    *VECTOR_ADD(&interner->strings) = (struct interned){copy, size};
    map_put(&interner->ids, key, (uint32_t)interner->strings.count);
    return (uint32_t)interner->strings.count;
}

uint32_t interner_add_text(struct interner *interner, const char *text)
{
    return text ? interner_add(interner, text, strlen(text)) : 0;
}

const char *interner_text(const struct interner *interner, uint32_t id)
{
    return id ? interner->strings.items[id - 1].bytes : NULL;
}

void interner_deinit(struct interner *interner)
{
    VECTOR_EACH (string, &interner->strings)
        free(string->bytes);
    VECTOR_FREE(&interner->strings);
    map_deinit(&interner->ids);
}
