#include "elf/dwarf_image.h"

#include <dwarf.h>
#include <stdio.h>

#include "base/search.h"

enum {
    SECTION_NAME_SIZE = 24,
    SECTION_ALIGNMENT = 64,
    NAMES_SECTION = 1,
    FIRST_DWARF_SECTION = 2,
    MAX_LENGTH_SIZE = 12,
    UNIT_HEAD_SIZE = 512,           /* the header and root entry, which libdw reads in every unit that it passes */
    LONG_UNIT_HEAD_SIZE = 8 * 1024, /* enough for a root entry that has its paths inline */
    ADDRESS_SIZED_REFERENCE_VERSION = 2,
};

static const char *const section_suffixes[DWARF_SECTION_COUNT] = {
    [DWARF_INFO] = "info",
    [DWARF_LINE] = "line",
    [DWARF_STRINGS] = "str",
    [DWARF_ADDRESS_RANGES] = "aranges",
    [DWARF_ABBREVIATIONS] = "abbrev",
    [DWARF_LINE_STRINGS] = "line_str",
    [DWARF_STRING_OFFSETS] = "str_offsets",
    [DWARF_ADDRESSES] = "addr",
    [DWARF_RANGES] = "ranges",
    [DWARF_RANGE_LISTS] = "rnglists",
};

struct image_headers {
    ElfW(Ehdr) file;
    ElfW(Shdr) sections[FIRST_DWARF_SECTION + DWARF_SECTION_COUNT];
    char names[FIRST_DWARF_SECTION + DWARF_SECTION_COUNT][SECTION_NAME_SIZE];
};

uint64_t dwarf_take_fixed(struct cursor *cursor, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    union {
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } number;

    if (!bytes || (size != sizeof number.two && size != sizeof number.four && size != sizeof number.eight)) {
        cursor->failed = true;
        return 0;
    }
    memcpy(&number, bytes, size);
    if (size == sizeof number.two)
        return number.two;
    return size == sizeof number.four ? number.four : number.eight;
}

uint64_t dwarf_take_length(struct cursor *cursor, size_t *offset_size)
{
    uint64_t length = dwarf_take_fixed(cursor, sizeof(uint32_t));

    *offset_size = length == DWARF3_LENGTH_64_BIT ? sizeof(uint64_t) : sizeof(uint32_t);
    return length == DWARF3_LENGTH_64_BIT ? dwarf_take_fixed(cursor, sizeof(uint64_t)) : length;
}

/* There are always zeros after a section, which end any string that the file left unterminated. */
static uint64_t padded(uint64_t size)
{
    return (size / SECTION_ALIGNMENT + 2) * SECTION_ALIGNMENT;
}

static void lay_out(struct dwarf_image *image)
{
    struct image_headers *headers = (struct image_headers *)image->memory;
    uint64_t offset = padded(sizeof *headers);

    headers->file = (ElfW(Ehdr)){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, NATIVE_ELF_CLASS, NATIVE_ELF_DATA, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof headers->file,
        .e_shoff = offsetof(struct image_headers, sections),
        .e_shentsize = sizeof headers->sections[0],
        .e_shnum = ARRAY_LENGTH(headers->sections),
        .e_shstrndx = NAMES_SECTION,
    };
    headers->sections[NAMES_SECTION] = (ElfW(Shdr)){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct image_headers, names),
        .sh_size = sizeof headers->names,
    };
    for (unsigned kind = 0; kind < DWARF_SECTION_COUNT; kind++) {
        struct lazy_section *section = &image->sections[kind];
        unsigned number = FIRST_DWARF_SECTION + kind;

        snprintf(headers->names[number], SECTION_NAME_SIZE, ".debug_%s", section_suffixes[kind]);
        headers->sections[number] = (ElfW(Shdr)){
            .sh_name = number * SECTION_NAME_SIZE,
            .sh_type = SHT_PROGBITS,
            .sh_offset = offset,
            /* An alternate file may have only strings, which libdw would refuse. */
            .sh_size = kind == DWARF_LINE && !section->size ? 1 : section->size,
        };
        section->bytes = image->memory + offset;
        offset += padded(section->size);
    }
}

static bool build_image(struct dwarf_image *image, const struct elf_file *file)
{
    uint64_t size = padded(sizeof(struct image_headers));

    for (unsigned kind = 0; kind < DWARF_SECTION_COUNT; kind++) {
        lazy_section_init(&image->sections[kind], file, section_suffixes[kind]);
        size += padded(image->sections[kind].size);
    }
    if (size != (size_t)size)
        return false;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    /* Huge pages would make the parts that are never loaded resident. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    image->memory = memory;
    image->memory_size = size;
    lay_out(image);
    for (unsigned kind = DWARF_FIRST_EAGER_SECTION; kind < DWARF_SECTION_COUNT; kind++)
        lazy_section_load(&image->sections[kind], 0, UINT64_MAX);
    image->elf = elf_memory(memory, size);
    image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    if (image->dwarf)
        dwarf_new_oom_handler(image->dwarf, memory_run_out);
    return image->dwarf != NULL;
}

struct dwarf_image *dwarf_image_create(const struct elf_file *file, const struct elf_file *alternate_file)
{
    struct dwarf_image *image = memory_allocate(1, sizeof *image);

    if (!build_image(image, file)) {
        dwarf_image_destroy(image);
        return NULL;
    }
    image->alternate = alternate_file ? dwarf_image_create(alternate_file, NULL) : NULL;
    if (image->alternate)
        dwarf_setalt(image->dwarf, image->alternate->dwarf);
    return image;
}

void dwarf_image_destroy(struct dwarf_image *image)
{
    if (!image)
        return;
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    dwarf_image_destroy(image->alternate);
    for (unsigned kind = 0; kind < DWARF_SECTION_COUNT; kind++)
        lazy_section_deinit(&image->sections[kind]);
    if (image->memory)
        munmap(image->memory, image->memory_size);
    VECTOR_FREE(&image->unit_ends);
    free(image);
}

/* The size of the unit at `offset`, with its length field; 0 if it is unreadable. */
static uint64_t measure_unit(struct lazy_section *section, uint64_t offset)
{
    size_t offset_size;

    if (!lazy_section_load(section, offset, MAX_LENGTH_SIZE))
        return 0;
    struct cursor cursor = cursor_over(section->bytes + offset, section->size - offset);
    uint64_t length = dwarf_take_length(&cursor, &offset_size);
    cursor_take(&cursor, length);
    return length && !cursor.failed ? (uint64_t)(cursor.next - section->bytes) - offset : 0;
}

/* Finds the unit that holds `offset`. libdw walks the heads of all the units before it, so those are loaded too. */
static bool find_unit(struct dwarf_image *image, uint64_t offset, uint64_t *start, uint64_t *end)
{
    struct lazy_section *info = &image->sections[DWARF_INFO];
    uint64_t known = image->unit_ends.count ? image->unit_ends.items[image->unit_ends.count - 1] : 0;

    while (known <= offset) {
        uint64_t size = measure_unit(info, known);

        if (!size || !lazy_section_load(info, known, UNIT_HEAD_SIZE))
            return false;
        known += size;
        *VECTOR_ADD(&image->unit_ends) = known;
    }
    size_t unit = BINARY_SEARCH(index, image->unit_ends.count - 1, image->unit_ends.items[index] <= offset);
    *start = unit ? image->unit_ends.items[unit - 1] : 0;
    *end = image->unit_ends.items[unit];
    return true;
}

bool dwarf_image_unit_root(struct dwarf_image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next)
{
    uint64_t start;
    Dwarf_Off ignored;
    size_t header_size;

    return find_unit(image, offset, &start, next) && start == offset &&
           lazy_section_load(&image->sections[DWARF_INFO], offset, LONG_UNIT_HEAD_SIZE) &&
           dwarf_nextcu(image->dwarf, offset, &ignored, &header_size, NULL, NULL, NULL) == 0 &&
           dwarf_offdie(image->dwarf, offset + header_size, root);
}

bool dwarf_image_unit(struct dwarf_image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next)
{
    return dwarf_image_unit_root(image, offset, root, next) &&
           lazy_section_load(&image->sections[DWARF_INFO], offset, *next - offset);
}

bool dwarf_image_load_lines(struct dwarf_image *image, Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;

    /* libdw reads this string itself, to complete the table's paths. */
    dwarf_image_string(image, root, DW_AT_comp_dir);
    if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) != 0)
        return false;
    uint64_t size = measure_unit(&image->sections[DWARF_LINE], offset);
    return size && lazy_section_load(&image->sections[DWARF_LINE], offset, size);
}

const char *dwarf_image_string(struct dwarf_image *image, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr(entry, name, &attribute));

    for (; text && image; image = image->alternate) {
        struct lazy_section *strings = &image->sections[DWARF_STRINGS];
        uintptr_t offset = (uintptr_t)text - (uintptr_t)strings->bytes;

        if (offset < strings->size && !lazy_section_load_string(strings, offset))
            return NULL;
    }
    return text && *text ? text : NULL;
}

/* libdw will not tell where a reference leads without reading the target, which may not be loaded yet. */
static bool follow_across_units(struct dwarf_image *image, Dwarf_Attribute *attribute, Dwarf_Die *target)
{
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t address_size;
    uint8_t size;
    uint64_t start;
    uint64_t end;

    if (!image || !dwarf_cu_die(attribute->cu, &root, &version, NULL, &address_size, &size, NULL, NULL))
        return false;
    if (attribute->form == DW_FORM_ref_addr && version == ADDRESS_SIZED_REFERENCE_VERSION)
        size = address_size;
    struct cursor cursor = cursor_over(attribute->valp, size);
    uint64_t offset = dwarf_take_fixed(&cursor, size);
    return !cursor.failed && find_unit(image, offset, &start, &end) &&
           lazy_section_load(&image->sections[DWARF_INFO], start, end - start) &&
           dwarf_offdie(image->dwarf, offset, target);
}

bool dwarf_image_follow(struct dwarf_image *image, Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;

    if (!dwarf_attr(entry, name, &attribute))
        return false;
    struct dwarf_image *owner = dwarf_cu_getdwarf(attribute.cu) == image->dwarf ? image : image->alternate;
    switch (attribute.form) {
    case DW_FORM_ref_addr:
        return follow_across_units(owner, &attribute, target);
    case DW_FORM_GNU_ref_alt:
        return owner && follow_across_units(owner->alternate, &attribute, target);
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        return dwarf_formref_die(&attribute, target) != NULL;
    default:
        return false;
    }
}
