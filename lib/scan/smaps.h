/* How much of each mapping of a process is in use, from /proc/PID/smaps. Reading that walks all the page tables, so it
 * serves only where /proc/PID/pagemap is missing or would be slower. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* The sizes are in bytes. */
struct mapping_usage {
    uint64_t start;
    uint64_t end;
    uint64_t rss;
    uint64_t pss;
    uint64_t anonymous;
    uint64_t private_dirty;
    uint64_t outside_rss; /* swapped, or in hugetlb pages */
    bool is_shared;
};

/* All zeros is empty. */
struct smaps {
    VECTOR(struct mapping_usage) mappings; /* sorted by address */
    bool was_read;
};

/* Does nothing the second time. The list stays empty if the file cannot be read, and its owner frees it. */
void smaps_read_once(struct smaps *smaps, int32_t pid);
/* Returns NULL for an address that is not mapped. */
const struct mapping_usage *smaps_find(const struct smaps *smaps, uint64_t address);

/* Returns the bytes of a field such as "\nRss:" in the text of smaps_rollup or status. It is 0 if either is missing. */
uint64_t smaps_parse_field(const char *text, const char *label);
