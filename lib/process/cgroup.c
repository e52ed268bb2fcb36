#include "process/cgroup.h"

#include <fcntl.h>

#include "base/constants.h"
#include "base/text.h"

enum { FILE_SIZE = 4096 };

/* Version 1 shows the lack of a limit as a number near 2^63. */
#define LARGEST_LIMIT (UINT64_C(1) << 62)

static bool list_has(const char *list, const char *word)
{
    AUTO_FREE char *padded = text_format(",%s,", list);
    AUTO_FREE char *wanted = text_format(",%s,", word);

    return strstr(padded, wanted);
}

/* Each line is NUMBER:CONTROLLERS:PATH, and the line for version 2 has no controllers. */
static char *find_path(const char *membership, bool is_version_2)
{
    AUTO_FREE char *copy = text_copy(membership);

    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");

        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (is_version_2 ? !*controllers : list_has(controllers, "memory")))
            return text_copy(line);
    }
    return NULL;
}

/* mountinfo writes a space, a tab, a newline and a backslash as a backslash and three octal digits. */
static void unescape(char *path)
{
    enum { DIGITS = 3, OCTAL = 8 };
    char *end = path;

    while (*path) {
        if (*path == '\\' && strspn(path + 1, "01234567") >= DIGITS) {
            *end++ = (char)strtol((char[]){path[1], path[2], path[3], '\0'}, NULL, OCTAL);
            path += 1 + DIGITS;
        } else {
            *end++ = *path++;
        }
    }
    *end = '\0';
}

/* Finds the cgroup's folder under the mount of one mountinfo line. In a container, that shows only part of the tree. */
static bool locate_in_mount(struct cgroup *cgroup, char *line, const char *path)
{
    enum { FIELDS_BEFORE_ROOT = 3 };
    char *tail = strstr(line, " - ");

    if (!tail)
        return false;
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!tail || strcmp(type, cgroup->is_version_2 ? "cgroup2" : "cgroup") != 0 ||
        (!cgroup->is_version_2 && !list_has(tail, "memory")))
        return false;
    for (int field = 0; field < FIELDS_BEFORE_ROOT; field++)
        strsep(&line, " ");
    char *root = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!mount_point)
        return false;
    unescape(root);
    unescape(mount_point);
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, shared) != 0 || (path[shared] && path[shared] != '/') ||
        text_starts_with(path + shared, "/.."))
        return false;
    cgroup->folder = text_format("%s%s", mount_point, strcmp(path + shared, "/") == 0 ? "" : path + shared);
    cgroup->top_length = strlen(mount_point);
    return true;
}

static bool move_to_parent(struct cgroup *cgroup)
{
    char *slash = strrchr(cgroup->folder + cgroup->top_length, '/');

    if (slash)
        *slash = '\0';
    return slash;
}

static struct cgroup find_in_version(const char *membership, const char *mounts, bool is_version_2)
{
    AUTO_FREE char *path = find_path(membership, is_version_2);
    AUTO_FREE char *copy = text_copy(mounts);
    struct cgroup cgroup = {.is_version_2 = is_version_2};

    for (char *rest = copy; path && rest;)
        if (locate_in_mount(&cgroup, strsep(&rest, "\n"), path))
            break;
    /* Under version 2, a cgroup for which the memory controller is not enabled is counted with its parent. */
    while (cgroup.folder && cgroup_count_oom_kills(&cgroup) < 0)
        if (!is_version_2 || !move_to_parent(&cgroup))
            cgroup_deinit(&cgroup);
    return cgroup;
}

struct cgroup cgroup_find(const char *membership, const char *mounts)
{
    if (!membership || !mounts)
        return (struct cgroup){0};
    struct cgroup cgroup = find_in_version(membership, mounts, false);
    return cgroup.folder ? cgroup : find_in_version(membership, mounts, true);
}

struct cgroup cgroup_find_parent(const struct cgroup *cgroup)
{
    struct cgroup parent = *cgroup;

    if (!cgroup->folder || !cgroup->is_version_2)
        return (struct cgroup){0};
    parent.folder = text_copy(cgroup->folder);
    if (!move_to_parent(&parent))
        cgroup_deinit(&parent);
    return parent;
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(cgroup->folder);
    *cgroup = (struct cgroup){0};
}

/* The number after `label` at the start of a line, or -1. */
static int64_t read_number(const struct cgroup *cgroup, const char *file, const char *label)
{
    AUTO_FREE char *path = text_format("%s/%s", cgroup->folder, file);
    AUTO_FREE char *wanted = text_format("\n%s", label);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    char text[FILE_SIZE] = "\n";

    if (descriptor < 0 || read(descriptor, text + 1, sizeof text - 2) <= 0)
        return -1;
    const char *found = strstr(text, wanted);
    if (!found)
        return -1;
    const char *digits = found + strlen(wanted);
    return *digits >= '0' && *digits <= '9' ? strtoll(digits, NULL, DECIMAL) : -1;
}

int64_t cgroup_count_oom_kills(const struct cgroup *cgroup)
{
    if (!cgroup->folder)
        return -1;
    return read_number(cgroup, cgroup->is_version_2 ? "memory.events" : "memory.oom_control", "oom_kill ");
}

/* Returns LARGEST_LIMIT if the cgroup has no limit of its own. */
static uint64_t read_limit(const struct cgroup *cgroup)
{
    int64_t limit = read_number(cgroup, cgroup->is_version_2 ? "memory.max" : "memory.limit_in_bytes", "");

    return limit > 0 ? MIN((uint64_t)limit, LARGEST_LIMIT) : LARGEST_LIMIT;
}

uint64_t cgroup_find_limit(const struct cgroup *cgroup)
{
    uint64_t lowest = LARGEST_LIMIT;

    if (!cgroup->folder)
        return 0;
    CLEANUP(cgroup_deinit) struct cgroup outer = *cgroup;
    outer.folder = text_copy(cgroup->folder);
    do {
        uint64_t limit = read_limit(&outer);

        lowest = MIN(lowest, limit);
    } while (move_to_parent(&outer));
    return lowest < LARGEST_LIMIT ? lowest : 0;
}

/* The bytes that the cgroup is charged with, less the cached pages of files. */
static uint64_t read_usage(const struct cgroup *cgroup)
{
    bool is_version_2 = cgroup->is_version_2;
    int64_t charged = read_number(cgroup, is_version_2 ? "memory.current" : "memory.usage_in_bytes", "");
    int64_t inactive = read_number(cgroup, "memory.stat", is_version_2 ? "inactive_file " : "total_inactive_file ");
    int64_t active = read_number(cgroup, "memory.stat", is_version_2 ? "active_file " : "total_active_file ");
    int64_t usage = charged - MAX(inactive, 0) - MAX(active, 0);

    return (uint64_t)MAX(usage, 0);
}

uint64_t cgroup_find_room(const struct cgroup *cgroup)
{
    uint64_t least = UINT64_MAX;

    if (!cgroup->folder)
        return least;
    CLEANUP(cgroup_deinit) struct cgroup outer = *cgroup;
    outer.folder = text_copy(cgroup->folder);
    do {
        uint64_t limit = read_limit(&outer);

        if (limit == LARGEST_LIMIT)
            continue;
        uint64_t usage = read_usage(&outer);
        least = MIN(least, limit - MIN(usage, limit));
    } while (move_to_parent(&outer));
    return least;
}
