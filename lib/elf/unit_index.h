/* Which compile unit holds an address.
 *
 * .debug_aranges answers cheaply, but clang leaves it out, so it may cover some units or none. The units themselves are
 * asked for their ranges only after that table has failed to answer. */
#pragma once

#include "elf/dwarf_image.h"
#include "elf/range_index.h"

struct unit_index {
    struct dwarf_image *image;
    VECTOR(uint64_t) offsets;
    struct range_index addresses; /* the values are indexes in `offsets` */
    bool has_asked_units;
};

void unit_index_init(struct unit_index *index, struct dwarf_image *image);
void unit_index_deinit(struct unit_index *index);
/* Gives the unit's offset in .debug_info. */
bool unit_index_find(struct unit_index *index, uint64_t address, uint64_t *offset);

/* Adds the code that an entry covers, and returns whether there was any. */
bool add_entry_ranges(struct range_index *addresses, Dwarf_Die *entry, uint32_t value);
