#include "elf/unit_index.h"

/* Linkers move the ranges of the code that they discard to address 0, or to the very end, where they wrap. */
static bool add_code(struct range_index *addresses, uint64_t start, uint64_t end, uint32_t value)
{
    if (!start || end <= start)
        return false;
    range_index_add(addresses, start, end - start, value);
    return true;
}

bool add_entry_ranges(struct range_index *addresses, Dwarf_Die *entry, uint32_t value)
{
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    bool added = false;

    for (ptrdiff_t next = dwarf_ranges(entry, 0, &base, &start, &end); next > 0;
         next = dwarf_ranges(entry, next, &base, &start, &end))
        added |= add_code(addresses, start, end, value);
    return added;
}

/* .debug_aranges is parsed here, since newer versions of dwarf_getaranges visit every unit and would load them all. */
static void read_range_set(struct unit_index *index, struct cursor *section)
{
    const uint8_t *set_start = section->next;
    size_t offset_size;
    uint64_t length = dwarf_take_length(section, &offset_size);
    const void *contents = cursor_take(section, length);

    if (section->failed)
        return;
    struct cursor set = cursor_over(contents, length);
    cursor_take(&set, sizeof(Dwarf_Half));
    uint64_t unit = dwarf_take_fixed(&set, offset_size);
    const uint8_t *address_size = cursor_take(&set, 1);
    const uint8_t *segment_size = cursor_take(&set, 1);
    if (set.failed || !*address_size || *segment_size)
        return;
    size_t pair_size = 2 * (size_t)*address_size;
    cursor_take(&set, (pair_size - (size_t)(set.next - set_start) % pair_size) % pair_size);
    while (!set.failed) {
        uint64_t start = dwarf_take_fixed(&set, *address_size);
        uint64_t size = dwarf_take_fixed(&set, *address_size);

        add_code(&index->addresses, start, start + size, (uint32_t)index->offsets.count);
    }
    *VECTOR_ADD(&index->offsets) = unit;
}

void unit_index_init(struct unit_index *index, struct dwarf_image *image)
{
    struct lazy_section *section = &image->sections[DWARF_ADDRESS_RANGES];

    *index = (struct unit_index){.image = image};
    if (!lazy_section_load(section, 0, UINT64_MAX))
        return;
    for (struct cursor cursor = cursor_over(section->bytes, section->size); !cursor.failed;)
        read_range_set(index, &cursor);
    range_index_sort(&index->addresses);
    range_index_link(&index->addresses);
}

void unit_index_deinit(struct unit_index *index)
{
    VECTOR_FREE(&index->offsets);
    range_index_deinit(&index->addresses);
}

static void ask_units(struct unit_index *index)
{
    Dwarf_Die root;

    for (uint64_t offset = 0, next; dwarf_image_unit_root(index->image, offset, &root, &next); offset = next)
        if (add_entry_ranges(&index->addresses, &root, (uint32_t)index->offsets.count))
            *VECTOR_ADD(&index->offsets) = offset;
    range_index_sort(&index->addresses);
    range_index_link(&index->addresses);
    index->has_asked_units = true;
}

/* Every unit that used an inline function claims the one copy that the linker kept, which is the first unit's. */
static bool find_first_unit(const struct unit_index *index, uint64_t address, uint64_t *offset)
{
    *offset = UINT64_MAX;
    for (const struct range *range = range_index_first(&index->addresses, address); range;
         range = range_index_next(&index->addresses, range, address))
        if (index->offsets.items[range->value] < *offset)
            *offset = index->offsets.items[range->value];
    return *offset != UINT64_MAX;
}

bool unit_index_find(struct unit_index *index, uint64_t address, uint64_t *offset)
{
    if (find_first_unit(index, address, offset))
        return true;
    if (index->has_asked_units)
        return false;
    ask_units(index);
    return find_first_unit(index, address, offset);
}
