/* One file's DWARF, given to libdw as an ELF image in memory that is filled in on demand.
 *
 * Given the file itself, libdw would read and inflate every debug section at once. The image has only the sections that
 * name code, and its entries, line programs and strings are zeros until they are loaded. So reach those only through
 * this header, never through the libdw calls that follow references or return strings (dwarf_attr_integrate,
 * dwarf_diename and the like). */
#pragma once

#include <elfutils/libdw.h>

#include "elf/lazy_section.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_LINE,
    DWARF_STRINGS,
    DWARF_ADDRESS_RANGES,
    DWARF_FIRST_EAGER_SECTION, /* the sections from here on are loaded whole at the start */
    DWARF_ABBREVIATIONS = DWARF_FIRST_EAGER_SECTION,
    DWARF_LINE_STRINGS,
    DWARF_STRING_OFFSETS,
    DWARF_ADDRESSES,
    DWARF_RANGES,
    DWARF_RANGE_LISTS,
    DWARF_SECTION_COUNT,
};

struct dwarf_image {
    struct lazy_section sections[DWARF_SECTION_COUNT];
    uint8_t *memory;
    size_t memory_size;
    Elf *elf;
    Dwarf *dwarf;
    struct dwarf_image *alternate; /* the DWARF that dwz moved into a shared file, or NULL */
    VECTOR(uint64_t) unit_ends;    /* of the units in .debug_info that are known so far */
};

/* Returns NULL if there is no usable DWARF. `alternate_file` may be NULL. The files must outlive the image. */
struct dwarf_image *dwarf_image_create(const struct elf_file *file, const struct elf_file *alternate_file);
void dwarf_image_destroy(struct dwarf_image *image);

/* Loads the unit that starts at `offset` in .debug_info, and gives its root entry and the offset of the next unit. */
bool dwarf_image_unit(struct dwarf_image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next);
/* Like dwarf_image_unit, but the root's children are not loaded. */
bool dwarf_image_unit_root(struct dwarf_image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next);
/* Must come before libdw is asked for a unit's lines or files. */
bool dwarf_image_load_lines(struct dwarf_image *image, Dwarf_Die *root);

/* These read an attribute of an entry in the image or its alternate, and fail if it is absent. */
const char *dwarf_image_string(struct dwarf_image *image, Dwarf_Die *entry, unsigned name);
bool dwarf_image_follow(struct dwarf_image *image, Dwarf_Die *entry, unsigned name, Dwarf_Die *target);

/* Reads a number of 2, 4 or 8 bytes; any other size fails the cursor. */
uint64_t dwarf_take_fixed(struct cursor *cursor, size_t size);
/* Reads the length that starts a unit, which also tells the size of the offsets in it. */
uint64_t dwarf_take_length(struct cursor *cursor, size_t *offset_size);
