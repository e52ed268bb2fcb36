/* A core file, as Linux or gdb's gcore writes it: its notes, and which memory lies where in it. Nothing in it is
 * trusted. It is only ever read with pread, since it may be larger than our memory, or be truncated meanwhile. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "snapshot/source/core_notes.h"
#include "snapshot/source/extents.h"

/* One mapping of the process. Its first `dumped` bytes were to be written to the file, which may have been cut off. */
struct core_segment {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t dumped;
    int protection;
};

struct core_file {
    int descriptor;
    char *path;
    struct stat status;
    uint64_t page_size;
    struct core_notes notes;
    VECTOR(struct core_segment) segments; /* whole pages, sorted by address, with no overlaps */
    struct extents extents;
};

/* Reads the notes and the segments. It needs core_file_deinit even after a failure. */
bool core_file_open(struct core_file *core, const char *path, struct error *error);
void core_file_deinit(struct core_file *core);

/* Whether a range that the file states is whole pages of a process's own memory. */
bool core_file_is_valid_range(const struct core_file *core, uint64_t start, uint64_t end);

/* Works out the extents. `maps` has a mapping for each segment. */
void core_file_find_extents(struct core_file *core, const struct process_maps *maps);
