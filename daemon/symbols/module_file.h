/* The file behind a module that a process announced. The caller frees the texts. */
#pragma once

#include "elf/binary.h"
#include "process/credentials.h"
#include "process/maps.h"
#include "wire/records.h"

struct module_file {
    int32_t pid;
    const struct credentials *user; /* as whom it is opened; NULL for the daemon's own user */
    struct wire_module module;
    const char *path;
};

/* For a module that was loaded long ago: describes the file that is mapped, whatever is at its path by now. */
void module_file_check_against_mapping(struct module_file *file, const struct process_maps *maps);
/* The same text for the same file under the same name, in any process of one user. */
char *module_file_identity(const struct module_file *file);
/* In hexadecimal; NULL if there is none. */
char *module_file_build_id(const struct wire_module *module);
/* Without "." and ".." where the folder exists. The name stays the one that was loaded, even if it is a link. */
char *module_file_tidy_path(const char *path);

/* Opens the file that the process mapped. Fails if only another file is left under its name. */
struct binary *module_file_open(const struct module_file *file, struct error *error);
