/* The file behind a module that a process announced. The caller frees the texts. */
#pragma once

#include "elf/binary.h"
#include "wire/records.h"

/* The same text for the same file under the same name, in any process. */
char *module_file_identity(const struct wire_module *module, const char *path);
/* In hexadecimal; NULL if there is none. */
char *module_file_build_id(const struct wire_module *module);
/* Without "." and ".." where the folder exists. The name stays the one that was loaded, even if it is a link. */
char *module_file_tidy_path(const char *path);

/* Opens the very file that the process mapped, or fails. */
struct binary *module_file_open(int32_t pid, const struct wire_module *module, const char *path, struct error *error);
