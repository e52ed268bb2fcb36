#include "tracer/system.h"

#include <string.h>

size_t system_absolute_path(const char *path, char *absolute, size_t capacity)
{
    size_t length = 0;

    if (path[0] != '/' && syscall(SYS_getcwd, absolute, capacity - 1) > 0) {
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    size_t added = strnlen(path, capacity - length - 1);
    memcpy(absolute + length, path, added);
    absolute[length + added] = '\0';
    return length + added;
}

const char *system_find_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);

    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}
