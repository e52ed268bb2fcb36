/* The functions of a module that some of its functions lead to, by direct calls and jumps. This tells an allocator
 * from the rest of a program that it is linked into. */
#pragma once

#include "elf/code_image.h"

/* All zeros is empty. */
struct reach {
    VECTOR(uint64_t) starts; /* of all the module's functions, in order */
    bool *reached;
};

/* Fails if the module has no table of its functions. */
bool reach_init(struct reach *reach, const struct code_image *image);
void reach_deinit(struct reach *reach);

void reach_add(struct reach *reach, const struct code_image *image, uint64_t entry);
bool reach_contains(const struct reach *reach, uint64_t address);
