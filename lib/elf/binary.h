/* One ELF file that a traced process has mapped, and the names of the code in it.
 *
 * Offsets are the file's own virtual addresses: a run-time address less the module's load bias.
 * A binary is used by one thread at a time; different binaries may be used at once. */
#pragma once

#include "elf/debug_info.h"

/* What the traced process saw when it mapped the file. */
struct binary_identity {
    uint64_t inode; /* 0 if the process could not stat the file; then only the build id identifies it */
    uint64_t size;  /* 0 if only the inode is known; `modified_ns` is then unknown too */
    uint64_t modified_ns;
    uint32_t build_id_size; /* 0 if there is none */
    uint8_t build_id[MAX_BUILD_ID_SIZE];
};

struct binary;

/* Takes the descriptor, even on failure, and fails unless it is the file that `identity` describes, if one is given.
 * This is quick: symbols and DWARF are read at the first lookup. `path` is where debug files are looked for. */
struct binary *binary_open(int descriptor, const char *path, const struct binary_identity *identity,
                           struct error *error);
/* Opens an ELF image that is in memory, such as the vDSO. The bytes are copied. */
struct binary *binary_open_image(const void *image, size_t size, struct error *error);
void binary_close(struct binary *binary);

const struct elf_file *binary_file(const struct binary *binary);

/* Names the instruction at `offset`: inlined functions first, innermost first, and the function that holds them last.
 * Returns how many frames it wrote, which is 0 where nothing is known. */
size_t binary_lookup(struct binary *binary, uint64_t offset, struct source_frame frames[MAX_INLINE_DEPTH]);

/* False once the file was rewritten in place since it was opened: lookups since the last true answer may be wrong.
 * Deleting the file, or renaming another over it, changes nothing. */
bool binary_is_unchanged(struct binary *binary);
