#include "scan/kernel_roots.h"

#include <dirent.h>

#include "base/constants.h"
#include "process/proc.h"

/* Visits the number that follows each `label` in the file /proc/TID/NAME. */
static void visit_values(int32_t tid, const char *name, const char *label, kernel_root_visitor *visit, void *context)
{
    AUTO_FREE char *text = proc_read(tid, name, NULL);

    for (char *rest = text ? strstr(text, label) : NULL; rest; rest = strstr(rest, label)) {
        rest += strlen(label);
        /* A timer's value follows its signal's number and a slash. */
        size_t length = strcspn(rest, "/\n");
        if (rest[length] == '/')
            rest += length + 1;
        visit(strtoull(rest, &rest, HEXADECIMAL), context);
    }
}

void kernel_roots_visit(int32_t tid, kernel_root_visitor *visit, void *context)
{
    static const char epoll[] = "anon_inode:[eventpoll]";
    AUTO_FREE char *path = text_format("/proc/%d/fd", tid);
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        char link[sizeof epoll];

        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link) != sizeof epoll - 1 ||
            memcmp(link, epoll, sizeof epoll - 1) != 0)
            continue;
        AUTO_FREE char *name = text_format("fdinfo/%s", entry->d_name);
        visit_values(tid, name, " data:", visit, context);
    }
    closedir(folder);
    visit_values(tid, "timers", "signal:", visit, context);
}
