/* The names that a path may have in it. Every string that a path takes from the program comes through here, and one
 * that might be data is refused. All texts last as long as the paths. */
#pragma once

#include "snapshot/holders/paths.h"

const char *path_keep(struct paths *paths, const char *format, ...) PRINTF_LIKE(2);

/* Each takes the address of a str, and returns NULL if it may not be shown. */
const char *path_variable_name(struct paths *paths, uint64_t string);
const char *path_global_name(struct paths *paths, uint64_t string);
const char *path_attribute_name(struct paths *paths, uint64_t string);
/* The name of a child of a torch.nn.Module, which may be made at run time, and may be an index. */
const char *path_child_name(struct paths *paths, uint64_t string);

const char *path_module_name(struct paths *paths, uint64_t globals);
/* Such as " in train()". */
const char *path_place_in_code(struct paths *paths, uint64_t code);
/* Such as "<list>" or "<Plan>". Returns NULL for a block that is known only by its size. */
const char *path_type_name(struct paths *paths, uint32_t node);
