/* A recording that is written in one go under a temporary name, and is renamed only once it is whole.
 *
 * Nobody else opens it until then, so it needs no locks, log or shared memory, and is safe on any file system. */
#pragma once

#include "store/format/database.h"

/* atomic_recording_deinit accepts all zeros. */
struct atomic_recording {
    struct database database; /* its path is the final name */
    char *temporary_path;
};

/* Leaves an empty database open. `path` must outlive the file. */
bool atomic_recording_begin(struct atomic_recording *file, const char *path, struct error *error);
/* Syncs the file, and puts it in the place of whatever has its final name. */
bool atomic_recording_publish(struct atomic_recording *file, struct error *error);
/* Removes the file, unless it was published. */
void atomic_recording_deinit(struct atomic_recording *file);
