#include "elf/x86_64/reach.h"

#include <sys/param.h>

#include "elf/x86_64/instruction.h"

enum { MAX_FUNCTION_BYTES = 1 << 18 };

bool reach_init(struct reach *reach, const struct code_image *image)
{
    struct function_table table;

    if (!code_image_find_function_table(image, &table))
        return false;
    AUTO_FREE struct function_table_entry *entries = memory_allocate(table.count, sizeof *entries);
    size_t count = code_image_read(image, table.entries, entries, table.count * sizeof *entries) / sizeof *entries;
    for (size_t index = 0; index < count; index++)
        *VECTOR_ADD(&reach->starts) = table.base + (uint64_t)(int64_t)entries[index].start;
    reach->reached = memory_allocate(count, sizeof *reach->reached);
    return count;
}

void reach_deinit(struct reach *reach)
{
    VECTOR_FREE(&reach->starts);
    free(reach->reached);
    reach->reached = NULL;
}

/* How many functions start at or below `address`. */
static size_t count_below(const struct reach *reach, uint64_t address)
{
    size_t low = 0;

    for (size_t high = reach->starts.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (reach->starts.items[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void reach_add(struct reach *reach, const struct code_image *image, uint64_t entry)
{
    AUTO_FREE uint8_t *code = memory_resize(NULL, MAX_FUNCTION_BYTES, 1);
    VECTOR(uint64_t) targets = {0};
    ZydisDecodedInstruction instruction;

    *VECTOR_ADD(&targets) = entry;
    while (targets.count) {
        size_t below = count_below(reach, targets.items[--targets.count]);

        if (!below || reach->reached[below - 1])
            continue;
        reach->reached[below - 1] = true;
        uint64_t start = reach->starts.items[below - 1];
        uint64_t end = below < reach->starts.count ? reach->starts.items[below] : UINT64_MAX;
        size_t size = code_image_read(image, start, code, MIN(end - start, MAX_FUNCTION_BYTES));
        for (size_t position = 0; position < size && instruction_decode(code + position, size - position, &instruction);
             position += instruction.length)
            if (instruction_branches(&instruction))
                *VECTOR_ADD(&targets) = (uint64_t)instruction_target(&instruction, start + position);
    }
    VECTOR_FREE(&targets);
}

bool reach_contains(const struct reach *reach, uint64_t address)
{
    size_t below = count_below(reach, address);

    return below && reach->reached[below - 1];
}
