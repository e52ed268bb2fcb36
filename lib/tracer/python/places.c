#include "tracer/python/places.h"

#include <string.h>

#include "tracer/record/record.h"

enum { MAX_NAME_SIZE = 512, MAX_LINE_TABLE = 1 << 26 };
enum { UTF8_MAX_BYTES = 4, UTF8_BITS = 6, UTF8_CONTINUES = 0x80, ESCAPED_BYTES = 0xdc80 };

bool python_can_read_slowly(struct python_places *places, uintptr_t address, size_t size)
{
    if (address < SMALLEST_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page * SMALLEST_PAGE < address + size; page++) {
        if (places->known_pages[page % KNOWN_PAGES] != page + 1 && !system_can_read(page * SMALLEST_PAGE))
            return false;
        places->known_pages[page % KNOWN_PAGES] = page + 1;
    }
    return true;
}

void python_places_begin(struct python_places *places, uint32_t generation)
{
    if (places->generation)
        memset(places, 0, sizeof *places);
    places->generation = generation;
}

/* Writes a character as UTF-8. A surrogate stands for one raw byte, of a file name that is not UTF-8. */
static char *put_character(char *text, uint32_t character)
{
    static const uint32_t limits[] = {0x80, 0x800, 0x10000};
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = 0;

    if (character - ESCAPED_BYTES < UTF8_CONTINUES) {
        *text = (char)character;
        return text + 1;
    }
    while (more < ARRAY_LENGTH(limits) && character >= limits[more])
        more++;
    *text++ = (char)(leads[more] | character >> more * UTF8_BITS);
    for (; more; more--)
        *text++ = (char)(UTF8_CONTINUES | (character >> (more - 1) * UTF8_BITS & ((1 << UTF8_BITS) - 1)));
    return text;
}

/* Copies as much of a str as fits, and returns the end. Only an instance of a subclass of str is not compact. */
static char *put_string(struct python_places *places, char *text, const char *limit, uintptr_t string)
{
    if (!python_can_read(places, string, python.layout.ascii_data))
        return stpcpy(text, "?");
    uint32_t state =
        (uint32_t)python_int(string, python_offset(PYTHON_STRING_STATE)) >> python.layout.string_flags_shift;
    size_t width = state >> PYTHON_KIND_SHIFT & PYTHON_KIND_MASK;

    if (!(state & PYTHON_IS_COMPACT) || width > sizeof(uint32_t))
        return stpcpy(text, "?");
    size_t room = (size_t)(limit - text) - UTF8_MAX_BYTES;
    size_t whole = python_word(string, python_offset(PYTHON_OBJECT_SIZE));
    size_t length = MIN(whole, room);
    const char *data =
        (const char *)string + (state & PYTHON_IS_ASCII ? python.layout.ascii_data : python.layout.compact_data);
    if (!python_can_read(places, (uintptr_t)data, length * width))
        return stpcpy(text, "?");
    if (state & PYTHON_IS_ASCII)
        return mempcpy(text, data, length);
    for (size_t index = 0; index < length && limit - text > UTF8_MAX_BYTES; index++) {
        uint32_t character = 0;

        memcpy(&character, data + index * width, width);
        text = put_character(text, character);
    }
    return text;
}

static uint64_t hash_place(const char *text, size_t size, int32_t line)
{
    uint64_t hash = (uint64_t)size << 32 | (uint32_t)line;

    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;

        memcpy(&word, text + done, MIN(size - done, sizeof word));
        unsigned __int128 product = (unsigned __int128)(hash * 0xff51afd7ed558ccd ^ word) * 0x9e3779b97f4a7c15;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return hash;
}

static uint64_t send_place(struct python_places *places, uintptr_t code, int32_t line, struct thread *thread)
{
    char *end =
        put_string(places, places->text, places->text + MAX_NAME_SIZE, python_word(code, python.layout.code_name));

    *end++ = '\0';
    end = put_string(places, end, places->text + sizeof places->text, python_word(code, python.layout.code_file));
    size_t size = (size_t)(end - places->text);
    struct wire_python_place place = {hash_place(places->text, size, line) | WIRE_PYTHON_FRAME,
                                      line > 0 ? (uint64_t)line : 0};
    record_write_note(thread, WIRE_PYTHON_PLACE, &place, sizeof place, places->text, size);
    return place.frame;
}

/* The body of a module is long and runs from start to end, so each search goes on from where the last one ended. */
static int32_t find_line(struct python_places *places, struct python_code *known, int64_t instruction)
{
    uintptr_t table = python_word(known->code, python.layout.code_lines);
    uintptr_t data = table + python_offset(PYTHON_BYTES_DATA);
    size_t size =
        python_can_read(places, table, data - table) ? python_word(table, python_offset(PYTHON_OBJECT_SIZE)) : SIZE_MAX;

    if (size > MAX_LINE_TABLE || !python_can_read(places, data, size))
        return 0;
    if (!known->search.position || instruction < known->search.instruction)
        known->search = (struct python_line_search){.line = python_int(known->code, python.layout.code_first_line)};
    return python_find_line(&known->search, (const uint8_t *)data, size, python.layout.minor, instruction);
}

/* Another thread may replace the array of copies with a larger one, and the old one is kept only for threads that are
 * running Python. So an entry counts only if the code still has the same array after the entry was read. */
static uintptr_t find_copy(struct python_places *places, uintptr_t code, uint32_t index)
{
    const _Atomic uintptr_t *current = (const void *)(code + python.layout.code_copies);
    uintptr_t copies = 0;
    uintptr_t copy = 0;

    do {
        copies = *current;
        uintptr_t entry = copies + PYTHON_COPIES_DATA + index * sizeof copy;
        copy = python_can_read(places, entry, sizeof copy) ? *(const _Atomic uintptr_t *)entry : 0;
    } while (*current != copies);
    return copy;
}

/* Returns the start of the instructions that the frame is running. */
static uintptr_t find_instructions(struct python_places *places, uintptr_t code, uintptr_t frame)
{
    uint32_t index = python.layout.frame_copy ? (uint32_t)python_int(frame, python.layout.frame_copy) : 0;

    return index ? find_copy(places, code, index) : code + python.layout.code_size;
}

void python_place_learn(struct python_places *places, struct python_place *place, uintptr_t frame,
                        struct thread *thread)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t code = place->code;
    struct python_code *known = &places->codes[python_hash(code, CODE_CACHE_BITS)];
    int64_t instruction = (int32_t)place->position;

    if (!python_can_read(places, code, layout->code_size) ||
        python_word(code, python_offset(PYTHON_OBJECT_TYPE)) != python.code_type)
        return;
    if (layout->code_first_traceable) {
        instruction = (int64_t)(place->position - find_instructions(places, code, frame)) / PYTHON_INSTRUCTION_SIZE;
        /* A signal handler may find a frame half-way from one copy to another. Such a position is not cached. */
        if (layout->frame_copy && (uint64_t)instruction >= python_word(code, python_offset(PYTHON_OBJECT_SIZE))) {
            place->code = 0;
            return;
        }
        place->is_early = instruction < python_int(code, layout->code_first_traceable);
    }
    if (known->code != code || known->epoch != place->epoch)
        *known = (struct python_code){.code = code, .epoch = place->epoch};
    int32_t line = find_line(places, known, instruction);
    if (!known->id || known->line != line)
        known->id = send_place(places, code, line, thread);
    known->line = line;
    place->id = known->id;
}
