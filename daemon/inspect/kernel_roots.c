#include "daemon/inspect/kernel_roots.h"

#include <dirent.h>

#include "base/constants.h"
#include "base/text.h"
#include "process/proc.h"

/* Adds the number that follows each `label` in the file /proc/PID/NAME. */
static void add_values(struct kernel_roots *roots, int32_t pid, const char *name, const char *label)
{
    AUTO_FREE char *text = proc_read(pid, name, NULL);

    for (char *rest = text; rest && (rest = strstr(rest, label));) {
        rest += strlen(label);
        /* A timer's value follows its signal's number and a slash. */
        size_t length = strcspn(rest, "/\n");
        if (rest[length] == '/')
            rest += length + 1;
        *VECTOR_ADD(&roots->values) = strtoull(rest, &rest, HEXADECIMAL);
    }
}

void kernel_roots_read(struct kernel_roots *roots, int32_t pid)
{
    static const char epoll[] = "anon_inode:[eventpoll]";
    AUTO_FREE char *path = text_format("/proc/%d/fd", pid);
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[sizeof epoll];

        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) != sizeof epoll - 1 ||
            memcmp(target, epoll, sizeof epoll - 1) != 0)
            continue;
        AUTO_FREE char *name = text_format("fdinfo/%s", entry->d_name);
        add_values(roots, pid, name, " data:");
    }
    closedir(folder);
    add_values(roots, pid, "timers", "signal:");
}

void kernel_roots_deinit(struct kernel_roots *roots)
{
    VECTOR_FREE(&roots->values);
}
