/* An open ELF file of this machine's word size and byte order, with its section headers.
 *
 * Contents are only ever read with pread: a mapping would raise SIGBUS if someone truncated the file. */
#pragma once

#include <gelf.h>
#include <link.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/error.h"

enum {
    MAX_BUILD_ID_SIZE = 64,
    NATIVE_ELF_CLASS = sizeof(void *) == sizeof(Elf64_Addr) ? ELFCLASS64 : ELFCLASS32,
    NATIVE_ELF_DATA = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? ELFDATA2LSB : ELFDATA2MSB,
};

struct build_id {
    size_t size; /* 0 if there is none */
    uint8_t bytes[MAX_BUILD_ID_SIZE];
};

struct elf_file {
    int descriptor;
    char *path;
    struct stat status; /* as it was on opening */
    struct build_id build_id;
    uint64_t build_id_offset;
    VECTOR(GElf_Shdr) sections;
    struct buffer section_names;
};

/* Takes the descriptor, even on failure. */
struct elf_file *elf_file_create(int descriptor, const char *path, struct error *error);
void elf_file_destroy(struct elf_file *file);

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
bool elf_file_is_unchanged(const struct elf_file *file);
bool elf_file_has_build_id(const struct elf_file *file, const void *bytes, size_t size);

/* Whether the section has bytes, all of them inside the file. */
bool elf_file_holds(const struct elf_file *file, const GElf_Shdr *section);
/* Returns NULL unless the file holds such a section. */
const GElf_Shdr *elf_file_find_section(const struct elf_file *file, const char *name);
/* Replaces what is in `contents`, and puts a NUL after the end. `section` may be NULL, which fails. */
bool elf_file_read_section(const struct elf_file *file, const GElf_Shdr *section, struct buffer *contents);
bool elf_file_has_dwarf(const struct elf_file *file);
