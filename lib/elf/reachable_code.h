/* The functions of a module that can be reached from some chosen ones, by direct calls and jumps. This tells an
 * allocator's code from the rest of a program that the allocator is linked into. All zeros is empty. */
#pragma once

#include "elf/code_image.h"

struct reachable_code {
    VECTOR(uint64_t) starts; /* the addresses of all the module's functions, in order */
    bool *reached;           /* one for each of `starts` */
};

/* Fails if the module has no table of its functions. */
bool reachable_code_init(struct reachable_code *reachable, const struct code_image *image);
void reachable_code_deinit(struct reachable_code *reachable);

/* Adds the function at `entry`, and all that it leads to. */
void reachable_code_add(struct reachable_code *reachable, const struct code_image *image, uint64_t entry);
bool reachable_code_contains(const struct reachable_code *reachable, uint64_t address);
