/* The mappings of a process, from /proc/PID/maps. */
#pragma once

#include "base/vector.h"

struct process_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    int protection; /* PROT_ bits */
    bool shared;
    bool deleted;
    const char *path; /* "" if it has none */
};

/* All zeros is empty. */
struct process_maps {
    VECTOR(struct process_mapping) mappings; /* by address */
    char *text;
};

/* Fails unless `line` is a line of /proc/PID/maps. The mapping's path points into the line. */
bool process_mapping_parse(char *line, struct process_mapping *mapping);

/* Replaces the contents of `maps`. Fails if the process shows no mappings. */
bool process_maps_read(struct process_maps *maps, int32_t pid);
void process_maps_deinit(struct process_maps *maps);

/* Returns NULL for an address that is not mapped. */
const struct process_mapping *process_maps_find(const struct process_maps *maps, uint64_t address);
/* Returns the first mapping that ends above `address`, or NULL. */
const struct process_mapping *process_maps_seek(const struct process_maps *maps, uint64_t address);
