#include "python/line_table.h"

#include "python/layout.h"

/* In 3.10 an entry is two bytes: a length in bytes, and a signed change of line. */
enum { OLD_FORMAT_MINOR = 10, OLD_NO_LINE = -128 };

/* From 3.11 an entry begins with a byte that has its top bit set, then four bits of kind and three of length. */
enum { ENTRY_START = 0x80, KIND_SHIFT = 3, KIND_MASK = 15, LENGTH_MASK = 7 };
enum { KIND_SAME_LINE = 10, KIND_NO_COLUMNS = 13, KIND_LONG = 14 };
enum { NUMBER_BITS = 6, NUMBER_CONTINUES = 1 << NUMBER_BITS, NUMBER_MAX_SHIFT = 30 };

struct entry {
    size_t end;
    int64_t length;
    int32_t line_change;
};

static struct entry read_old_entry(const uint8_t *table, size_t size, size_t position)
{
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): the byte is a signed number
    int change = position + 1 < size ? (int8_t)table[position + 1] : 0;

    return (struct entry){position + 2, table[position] / PYTHON_INSTRUCTION_SIZE, change == OLD_NO_LINE ? 0 : change};
}

static int32_t read_signed_number(const uint8_t *next, const uint8_t *end)
{
    uint32_t number = 0;
    bool continues = true;

    for (unsigned shift = 0; continues && next < end && shift <= NUMBER_MAX_SHIFT; shift += NUMBER_BITS) {
        continues = *next & NUMBER_CONTINUES;
        number |= (uint32_t)(*next++ & (NUMBER_CONTINUES - 1)) << shift;
    }
    return number & 1 ? -(int32_t)(number >> 1) : (int32_t)(number >> 1);
}

static struct entry read_entry(const uint8_t *table, size_t size, size_t position)
{
    int kind = table[position] >> KIND_SHIFT & KIND_MASK;
    struct entry entry = {position + 1, (table[position] & LENGTH_MASK) + 1, 0};

    if (kind == KIND_NO_COLUMNS || kind == KIND_LONG)
        entry.line_change = read_signed_number(table + entry.end, table + size);
    else if (kind > KIND_SAME_LINE && kind < KIND_NO_COLUMNS)
        entry.line_change = kind - KIND_SAME_LINE;
    while (entry.end < size && !(table[entry.end] & ENTRY_START))
        entry.end++;
    return entry;
}

int32_t python_find_line(struct python_line_search *search, const uint8_t *table, size_t size, unsigned minor,
                         int64_t instruction)
{
    while (instruction >= 0 && search->position < size) {
        struct entry entry = minor == OLD_FORMAT_MINOR ? read_old_entry(table, size, search->position)
                                                       : read_entry(table, size, search->position);
        int32_t line = (int32_t)((uint32_t)search->line + (uint32_t)entry.line_change);

        if (instruction < search->instruction + entry.length)
            return line;
        *search = (struct python_line_search){entry.end, search->instruction + entry.length, line};
    }
    return search->line;
}
