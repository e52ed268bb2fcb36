/* A DWARF section whose bytes are read or inflated into memory only as far as they are asked for.
 * All zeros is an empty section. */
#pragma once

#include "elf/elf_file.h"

struct lazy_section {
    uint8_t *bytes; /* the owner points this at `size` zero bytes before the first load */
    uint64_t size;
    const struct elf_file *file;
    uint64_t stored_offset;
    uint64_t stored_size;
    bool is_compressed;
    bool *loaded_chunks;       /* for a plain section, which can be read in any order */
    uint64_t inflated_size;    /* for a compressed section, which can be read only from its start */
    struct inflater *inflater; /* NULL before the first load, and after the last byte or an error */
};

/* Finds .debug_SUFFIX or .zdebug_SUFFIX. The section is empty if it is missing, or compressed with other than zlib. */
void lazy_section_init(struct lazy_section *section, const struct elf_file *file, const char *suffix);
void lazy_section_deinit(struct lazy_section *section);

/* Loads these bytes, or as many as come before the end. Fails if they are unreadable or start past the end. */
bool lazy_section_load(struct lazy_section *section, uint64_t offset, uint64_t size);
/* Loads from `offset` to the next NUL. */
bool lazy_section_load_string(struct lazy_section *section, uint64_t offset);
