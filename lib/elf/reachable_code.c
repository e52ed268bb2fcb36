#include "elf/reachable_code.h"

#include "base/search.h"
#include "elf/instructions.h"

enum { MAX_FUNCTION_BYTES = 1 << 18 };

bool reachable_code_init(struct reachable_code *reachable, const struct code_image *image)
{
    struct function_table table;

    if (!code_image_find_function_table(image, &table))
        return false;
    AUTO_FREE struct frame_index_row *entries = memory_allocate(table.count, sizeof *entries);
    size_t count = code_image_read(image, table.entries, entries, table.count * sizeof *entries) / sizeof *entries;
    for (size_t index = 0; index < count; index++)
        *VECTOR_ADD(&reachable->starts) = table.base + (uint64_t)(int64_t)entries[index].function;
    reachable->reached = memory_allocate(count, sizeof *reachable->reached);
    return count;
}

void reachable_code_deinit(struct reachable_code *reachable)
{
    VECTOR_FREE(&reachable->starts);
    free(reachable->reached);
    reachable->reached = NULL;
}

/* How many functions start at or below `address`. */
static size_t count_below(const struct reachable_code *reachable, uint64_t address)
{
    return BINARY_SEARCH(index, reachable->starts.count, reachable->starts.items[index] <= address);
}

void reachable_code_add(struct reachable_code *reachable, const struct code_image *image, uint64_t entry)
{
    AUTO_FREE uint8_t *code = memory_resize(NULL, MAX_FUNCTION_BYTES, 1);
    VECTOR(uint64_t) targets = {0};

    *VECTOR_ADD(&targets) = entry;
    while (targets.count) {
        size_t below = count_below(reachable, targets.items[--targets.count]);

        if (!below || reachable->reached[below - 1])
            continue;
        reachable->reached[below - 1] = true;
        uint64_t start = reachable->starts.items[below - 1];
        uint64_t end = below < reachable->starts.count ? reachable->starts.items[below] : UINT64_MAX;
        size_t size = code_image_read(image, start, code, MIN(end - start, MAX_FUNCTION_BYTES));
        for (struct branch branch = {0}; branch_find_next(code, size, &branch);)
            *VECTOR_ADD(&targets) = start + (uint64_t)branch.target;
    }
    VECTOR_FREE(&targets);
}

bool reachable_code_contains(const struct reachable_code *reachable, uint64_t address)
{
    size_t below = count_below(reachable, address);

    return below && reachable->reached[below - 1];
}
