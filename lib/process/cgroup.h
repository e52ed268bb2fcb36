/* The cgroup that limits a process's memory, under version 1 or 2 of the kernel's interface. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is a cgroup that was not found. */
struct cgroup {
    char *folder;
    size_t top_length; /* the length of the mount point, with which `folder` begins */
    bool is_version_2;
};

/* `membership` is the text of /proc/PID/cgroup, and `mounts` that of our own /proc/self/mountinfo. Either may be NULL.
 * The result is the innermost cgroup of the process that counts OOM kills. */
struct cgroup cgroup_find(const char *membership, const char *mounts);
/* The parent cgroup, if that counts its children's OOM kills too, as it does under version 2. */
struct cgroup cgroup_find_parent(const struct cgroup *cgroup);
void cgroup_deinit(struct cgroup *cgroup);

/* How many of its processes the OOM killer has ended, or -1 if that cannot be read. */
int64_t cgroup_count_oom_kills(const struct cgroup *cgroup);
/* The lowest memory limit on the cgroup or on any of its ancestors, in bytes, or 0 if there is none. */
uint64_t cgroup_find_limit(const struct cgroup *cgroup);
/* How many more bytes its processes can take before it, or an ancestor, is at its limit; UINT64_MAX if there is none.
 * Cached pages of files count as room, since the kernel drops those before it kills. */
uint64_t cgroup_find_room(const struct cgroup *cgroup);
