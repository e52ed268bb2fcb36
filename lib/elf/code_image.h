/* A module's loaded segments and its symbols, read from its file or from the memory of a process that has it mapped.
 * The memory can be read even after the file has been deleted, but only the file has .symtab.
 *
 * Addresses are the module's own, as in binary.h. Nothing that is read is trusted. */
#pragma once

#include "base/byte_reader.h"
#include "elf/elf_file.h"
#include "wire/frame_index.h"

struct code_image {
    struct byte_reader reader; /* of the file, or of the memory */
    bool in_memory;
    uint64_t bias;               /* 0 for a file */
    const struct elf_file *file; /* borrowed; may be NULL for an image in memory, whose user can set it */
    VECTOR(GElf_Phdr) segments;
    char *soname; /* NULL for a program, and for many plugins */
    bool is_program;
    uint64_t symbol_count; /* how many dynamic symbols the hash table covers */

    /* Private to code_image.c. */
    uint64_t symbols;
    uint64_t strings;
    uint64_t strings_size;
};

/* Both need code_image_deinit even after a failure. `header` is where the process has the ELF header. */
bool code_image_init_file(struct code_image *image, const struct elf_file *file);
bool code_image_init_memory(struct code_image *image, struct byte_reader memory, uint64_t header);
void code_image_deinit(struct code_image *image);

/* Both return NULL if there is none. */
const GElf_Phdr *code_image_find_segment(const struct code_image *image, uint32_t type);
const GElf_Phdr *code_image_segment_at(const struct code_image *image, uint64_t address);

/* Reads up to `size` bytes, as far as their segment goes, and returns how many. */
size_t code_image_read(const struct code_image *image, uint64_t address, void *bytes, size_t size);

struct code_symbol {
    const char *name;
    uint64_t address;
    uint64_t size;
    bool is_function;
    bool is_exported;
};

typedef void code_symbol_visitor(const struct code_symbol *symbol, void *context);

/* Visits the functions and data that the module defines. With a file, an exported one may be visited twice. */
void code_image_visit_symbols(const struct code_image *image, code_symbol_visitor *visit, void *context);
/* Returns the address of an exported function or variable, with the bias added, or 0 if there is none. */
uint64_t code_image_find_export(const struct code_image *image, const char *name);

/* Where a module has its frame_index, and the rows of that. */
struct function_table {
    uint64_t base;
    uint64_t entries;
    uint32_t count;
};

bool code_image_find_function_table(const struct code_image *image, struct function_table *table);
