#include "process/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "base/bytes.h"
#include "base/constants.h"
#include "base/text.h"
#include "wire/rank.h"

int proc_open(int32_t pid, int flags, const char *format, ...)
{
    AUTO_FREE char *name = TEXT_FORMAT_ARGUMENTS(format);
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);

    return open(path, flags | O_CLOEXEC);
}

char *proc_read_file(const char *path, size_t *size)
{
    enum { READ_SIZE = 4096 };
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct buffer contents = {0};

    for (ssize_t added = 1; added > 0; contents.count += (size_t)added) {
        VECTOR_RESERVE(&contents, contents.count + READ_SIZE + 1);
        added = descriptor < 0 ? -1 : read(descriptor, contents.items + contents.count, READ_SIZE);
        if (added < 0) {
            buffer_deinit(&contents);
            return NULL;
        }
    }
    contents.items[contents.count] = '\0';
    if (size)
        *size = contents.count;
    return (char *)contents.items;
}

char *proc_read(int32_t pid, const char *name, size_t *size)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);

    return proc_read_file(path, size);
}

bool proc_read_memory(int32_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    struct iovec theirs = {(void *)address, size};

    return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

char *proc_thread_name(int32_t pid, int32_t tid)
{
    AUTO_FREE char *file = text_format("task/%d/comm", tid);
    size_t size = 0;
    char *name = proc_read(pid, file, &size);

    if (name && size)
        name[size - 1] = '\0';
    return name;
}

char *proc_status(int32_t pid, const char *key)
{
    AUTO_FREE char *status = proc_read(pid, "status", NULL);
    AUTO_FREE char *label = text_format("\n%s:", key);
    const char *value = status ? strstr(status, label) : NULL;

    if (!value)
        return NULL;
    value += strlen(label);
    value += strspn(value, " \t");
    return text_format("%.*s", (int)strcspn(value, "\n"), value);
}

long proc_status_number(int32_t pid, const char *key)
{
    AUTO_FREE char *value = proc_status(pid, key);

    return value ? strtol(value, NULL, DECIMAL) : 0;
}

char proc_state(int32_t pid)
{
    AUTO_FREE char *state = proc_status(pid, "State");

    return (char)(state ? *state : '\0');
}

const char *proc_stat_field(const char *line, int number)
{
    enum { NAME_FIELD = 2 };
    const char *rest = line ? strrchr(line, ')') : NULL;

    for (int current = NAME_FIELD; rest && current < number; current++)
        rest = strchr(rest + 1, ' ');
    return rest ? rest + 1 : NULL;
}

int32_t proc_rank(int32_t pid)
{
    size_t size = 0;
    AUTO_FREE char *entries = proc_read(pid, "environ", &size);
    AUTO_FREE char **environment = memory_allocate(size + 1, sizeof *environment);

    for (size_t offset = 0, count = 0; offset < size; offset += strlen(entries + offset) + 1)
        environment[count++] = entries + offset;
    return wire_find_rank(environment);
}

const char *proc_host(void)
{
    static struct utsname system;

    if (!*system.nodename)
        uname(&system);
    return system.nodename;
}

static void list_numbers(const char *path, struct pid_list *list)
{
    DIR *folder = opendir(path);

    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        long number = strtol(entry->d_name, NULL, DECIMAL);

        if (number > 0)
            *VECTOR_ADD(list) = (int32_t)number;
    }
    closedir(folder);
}

void proc_list_threads(int32_t pid, struct pid_list *threads)
{
    AUTO_FREE char *path = text_format("/proc/%d/task", pid);

    list_numbers(path, threads);
}

void proc_list_descendants(int32_t pid, struct pid_list *descendants)
{
    CLEANUP(pid_list_deinit) struct pid_list all = {0};

    list_numbers("/proc", &all);
    AUTO_FREE long *parents = memory_allocate(all.count, sizeof *parents);
    for (size_t index = 0; index < all.count; index++)
        parents[index] = proc_status_number(all.items[index], "PPid");
    for (size_t next = descendants->count;; next++) {
        for (size_t index = 0; index < all.count; index++) {
            if (parents[index] == pid) {
                *VECTOR_ADD(descendants) = all.items[index];
                parents[index] = 0;
            }
        }
        if (next == descendants->count)
            return;
        pid = descendants->items[next];
    }
}
