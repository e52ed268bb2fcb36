/* Opening the files of another process, which may have its own root, and may have outlived them. */
#pragma once

#include "process/credentials.h"
#include "process/maps.h"

/* These open a regular file for reading, as `user` unless that is NULL, or return -1 with errno set. */

/* `path` means what it does to the process. */
int process_open_path(int32_t pid, const char *path, const struct credentials *user);
/* The same for a process whose root is already open, or is ours if `root` is -1. */
int process_open_under(int root, const char *path, const struct credentials *user);
/* The very file behind a mapping, even a deleted one where the kernel lets us have that. */
int process_open_mapped_file(int32_t pid, const struct process_mapping *mapping, const struct credentials *user);
