#include "tracer/unwind/frame_entry.h"

#include "base/search.h"
#include "tracer/cpu.h"

enum { NEWEST_VERSION = 3 };

const struct frame_index *frame_index_of(const struct module *module)
{
    const struct frame_index *index = module ? (const void *)module->unwind_index : NULL;

    return index && frame_index_is_usual(index) ? index : NULL;
}

static struct frame_bytes bytes_from(const struct module *module, uintptr_t address)
{
    const struct wire_module *bounds = &module->description;

    if (address < bounds->start || address >= bounds->end)
        return (struct frame_bytes){.failed = true};
    return (struct frame_bytes){(const uint8_t *)address, (const uint8_t *)bounds->end, false};
}

/* Each record begins with its length. */
static struct frame_bytes record_at(const struct module *module, uintptr_t address)
{
    struct frame_bytes rest = bytes_from(module, address);

    return frame_take(&rest, frame_read_fixed(&rest, sizeof(uint32_t)));
}

static uint64_t read_encoded(struct frame_bytes *bytes, uint64_t encoding)
{
    uint64_t size = encoding & ENCODING_SIZE_MASK;

    bytes->failed |= size != ENCODING_4_BYTES && size != ENCODING_8_BYTES && size != ENCODING_NATIVE;
    return size == ENCODING_4_BYTES ? frame_read_fixed(bytes, sizeof(uint32_t))
                                    : frame_read_fixed(bytes, sizeof(uint64_t));
}

/* Reads the record that functions share (CIE). Refuses unknown augmentation letters, and the S of a signal frame. */
static bool read_common(struct frame_bytes record, struct frame_entry *entry, uint64_t *address_encoding)
{
    uint64_t id = frame_read_fixed(&record, sizeof(uint32_t));
    uint64_t version = frame_read_fixed(&record, 1);
    const uint8_t *letter = record.next;

    while (frame_read_fixed(&record, 1))
        ;
    entry->code_unit = (uint64_t)frame_read_number(&record, false);
    entry->data_unit = frame_read_number(&record, true);
    if (frame_read_fixed(&record, 1) != CPU_REGISTER_IP || id || version > NEWEST_VERSION || *letter != 'z')
        return false;
    struct frame_bytes operands = frame_take(&record, (uint64_t)frame_read_number(&record, false));
    for (letter++; *letter; letter++) {
        uint64_t encoding = frame_read_fixed(&operands, 1);

        if (*letter == 'R')
            *address_encoding = encoding;
        else if (*letter == 'P')
            read_encoded(&operands, encoding);
        else if (*letter != 'L')
            return false;
    }
    entry->common_program = record;
    return !operands.failed;
}

enum frame_search frame_entry_find(const struct module *module, uintptr_t address, struct frame_entry *entry)
{
    const struct frame_index *index = frame_index_of(module);
    uintptr_t base = (uintptr_t)index;
    uint64_t encoding = ENCODING_NATIVE;

    if (!index || index->count > (module->description.end - (uintptr_t)index->table) / sizeof *index->table)
        return FRAME_MISSING;
    size_t below = BINARY_SEARCH(row, index->count, index->table[row].function <= (int64_t)(address - base));
    if (!below)
        return FRAME_MISSING;
    entry->start = base + (uintptr_t)(intptr_t)index->table[below - 1].function;
    struct frame_bytes record = record_at(module, base + (uintptr_t)(intptr_t)index->table[below - 1].entry);
    uintptr_t common = (uintptr_t)record.next;
    common -= frame_read_fixed(&record, sizeof(uint32_t));
    if (!read_common(record_at(module, common), entry, &encoding))
        return FRAME_UNUSUAL;
    read_encoded(&record, encoding);
    uint64_t size = read_encoded(&record, encoding);
    frame_take(&record, (uint64_t)frame_read_number(&record, false));
    entry->program = record;
    if (record.failed)
        return FRAME_UNUSUAL;
    return address - entry->start < size ? FRAME_FOUND : FRAME_MISSING;
}
