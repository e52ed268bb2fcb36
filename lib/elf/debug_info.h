/* What one file's DWARF says about an address: its line, and the functions inlined there. */
#pragma once

#include "elf/elf_file.h"

struct debug_info;

/* Returns NULL if the file has no usable DWARF. The file must outlive the result. */
struct debug_info *debug_info_create(const struct elf_file *file);
void debug_info_destroy(struct debug_info *info);

/* As binary_lookup, but the last frame is left without a function, since a symbol usually names it better. */
size_t debug_info_lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH]);
/* The name for that last frame, or NULL. */
const char *debug_info_function(struct debug_info *info, uint64_t address);
/* Where the function at `address` and the compiler's other copies of it start. Returns how many it wrote. */
size_t debug_info_copies(struct debug_info *info, uint64_t address, uint64_t *starts, size_t capacity);
