#include "snapshot/python/strings.h"

enum { LONGEST_CHARACTER = 4, INTERNED_MASK = 3 };

/* Returns how many bytes it wrote. */
static size_t encode(uint32_t character, char bytes[LONGEST_CHARACTER])
{
    enum { DELETE = 0x7f, LAST_CONTROL = 0x9f, FIRST_SURROGATE = 0xd800, LAST_SURROGATE = 0xdfff, LAST = 0x10ffff };
    enum { BITS = 6, CONTINUATION = 0x80, FIRST_OF_THREE_BYTES = 0x800, FIRST_OF_FOUR_BYTES = 0x10000, LEAD = 0xff00 };

    if (character < ' ' || (character >= DELETE && character <= LAST_CONTROL) || character > LAST ||
        (character >= FIRST_SURROGATE && character <= LAST_SURROGATE))
        character = '?';
    if (character < DELETE) {
        bytes[0] = (char)character;
        return 1;
    }
    size_t length = 2 + (character >= FIRST_OF_THREE_BYTES) + (character >= FIRST_OF_FOUR_BYTES);
    for (size_t index = length - 1; index; index--) {
        bytes[index] = (char)(CONTINUATION | character % (1 << BITS));
        character >>= BITS;
    }
    bytes[0] = (char)(LEAD >> length | character);
    return length;
}

/* This does not go by python_type_of, because reading a type needs strings. */
static bool is_string(struct python_heap *python, uint64_t object)
{
    enum { IS_STRING_TYPE = 1 << 28 };
    uint64_t extra = python->layout->header_extra;
    uint64_t type = memory_source_word(python->source, object + extra + PYTHON_OBJECT_TYPE);

    return memory_source_word(python->source, type + extra + PYTHON_TYPE_FLAGS) & IS_STRING_TYPE;
}

bool python_string_read(struct python_heap *python, uint64_t string, char *text, size_t size)
{
    const struct python_layout *layout = python->layout;
    struct memory_source *source = python->source;

    text[0] = 0;
    if (!layout || !is_string(python, string))
        return false;
    uint64_t length = memory_source_word(source, string + layout->header_extra + PYTHON_OBJECT_SIZE);
    uint64_t state =
        memory_source_word(source, string + layout->header_extra + PYTHON_STRING_STATE) >> layout->string_flags_shift;
    size_t width = state >> PYTHON_KIND_SHIFT & PYTHON_KIND_MASK;
    uint64_t data = string + (state & PYTHON_IS_ASCII ? layout->ascii_data : layout->compact_data);
    if (!(state & PYTHON_IS_COMPACT))
        data = memory_source_word(source, string + layout->compact_data);
    if (!width || width > sizeof(uint32_t))
        return false;

    size_t used = 0;
    for (uint64_t index = 0; index < length; index++) {
        uint32_t character = 0;
        char bytes[LONGEST_CHARACTER];

        memory_source_read(source, data + index * width, &character, width);
        size_t count = encode(character, bytes);
        if (used + count >= size)
            break;
        memcpy(text + used, bytes, count);
        used += count;
    }
    text[used] = 0;
    return true;
}

bool python_string_is_interned(struct python_heap *python, uint64_t string)
{
    return python->layout && is_string(python, string) &&
           memory_source_word(python->source, string + python->layout->header_extra + PYTHON_STRING_STATE) &
               INTERNED_MASK;
}
