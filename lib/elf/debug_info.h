/* What one file's DWARF says about an address: its line, and the functions inlined there. */
#pragma once

#include "elf/elf_file.h"

enum { MAX_INLINE_DEPTH = 64 };

/* The strings last until the next lookup in the same file. */
struct source_frame {
    const char *function; /* demangled; NULL if unknown */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
};

struct debug_info;

/* Returns NULL if the file has no usable DWARF. The file must outlive the result. */
struct debug_info *debug_info_create(const struct elf_file *file);
void debug_info_destroy(struct debug_info *info);

/* Writes the frames at `address`, innermost first. The last gets no function, as a symbol usually names it better. */
size_t debug_info_lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH]);
/* DWARF's name for the outermost function at `address`, or NULL. */
const char *debug_info_function(struct debug_info *info, uint64_t address);
/* Where the function at `address` and the compiler's other copies of it start. Returns how many it wrote. */
size_t debug_info_copies(struct debug_info *info, uint64_t address, uint64_t *starts, size_t capacity);
