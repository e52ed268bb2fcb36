/* Opening the files of another process, which may have its own root, and may have outlived them. */
#pragma once

#include "process/credentials.h"
#include "process/maps.h"

/* These open a regular file for reading, as `user` unless that is NULL, or return -1 with errno set. */

/* `path` is resolved as the process would resolve it. */
int process_open_path(int32_t pid, const char *path, const struct credentials *user);
/* `path` is resolved under the open folder `root`, or under our own root if that is -1. */
int process_open_under(int root, const char *path, const struct credentials *user);
/* Opens exactly the file that is mapped, even if it has been deleted, where the kernel allows that. */
int process_open_mapped_file(int32_t pid, const struct process_mapping *mapping, const struct credentials *user);
