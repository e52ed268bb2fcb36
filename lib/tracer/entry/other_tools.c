#include "tracer/entry/other_tools.h"

#include <alloca.h>
#include <string.h>
#include <sys/auxv.h>

#include "tracer/system/symbols.h"
#include "tracer/system/system.h"

#define PRELOAD "LD_PRELOAD="
/* Marks an LD_PRELOAD that the tracer has changed. To the loader it is one separator, and no user would write it. */
#define SEPARATOR ": : :"
#define OWN_PROGRAM "/proc/self/exe"

/* gcc's static runtimes export only what they replace, so a program with malloc and pthread_join counts as one. */
static bool is_sanitizer(const struct link_map *link_map)
{
    static const char *const starts[] = {"__asan_init", "__hwasan_init", "__lsan_init", "__msan_init", "__tsan_init"};

    for (size_t index = 0; index < ARRAY_LENGTH(starts); index++)
        if (symbols_find(link_map, starts[index]))
            return true;
    return link_map == _r_debug.r_map && symbols_find(link_map, "malloc") && symbols_find(link_map, "pthread_join");
}

const char *other_tools_find(void)
{
    for (const struct link_map *link_map = _r_debug.r_map; link_map; link_map = link_map->l_next) {
        if (strstr(link_map->l_name, "/vgpreload_core-"))
            return "it runs under Valgrind, which has an allocator of its own; run it without Valgrind to record it";
        if (is_sanitizer(link_map))
            return "it is built with a sanitizer, which has an allocator of its own; build it without -fsanitize to "
                   "record it";
    }
    return NULL;
}

static const struct link_map *find_runtime_after_tracer(void)
{
    bool is_after = false;

    for (const struct link_map *link_map = _r_debug.r_map; link_map; link_map = link_map->l_next) {
        if (is_after && is_sanitizer(link_map))
            return link_map;
        is_after = is_after || link_map->l_ld == _DYNAMIC;
    }
    return NULL;
}

static bool is_own_program(const char *path)
{
    struct stat own;
    struct stat named;

    return path && system_stat(AT_FDCWD, path, &named) && system_stat(AT_FDCWD, OWN_PROGRAM, &own) &&
           named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

/* The path of an exec becomes the process's name, so the original path is preferred. For a script, the path of the
 * interpreter is the first argument. */
static const char *find_program(char *const *arguments)
{
    const char *started = (const char *)getauxval(AT_EXECFN);

    if (is_own_program(started))
        return started;
    return is_own_program(*arguments) ? *arguments : OWN_PROGRAM;
}

/* The loader was run as the program, and has taken its own arguments out of the list. /proc still has them. */
static void run_loader_again(char **environment)
{
    enum { MOST_BYTES = 1 << 16 };
    char *text = alloca(MOST_BYTES);
    size_t count = 0;
    int descriptor = system_open("/proc/self/cmdline");
    long size = system_call(SYS_read, descriptor, text, MOST_BYTES);

    system_close(descriptor);
    if (size <= 0 || size == MOST_BYTES)
        return;
    char **list = alloca((size_t)(size + 1) * sizeof *list);
    for (char *argument = text; argument < text + size; argument += strlen(argument) + 1)
        list[count++] = argument;
    list[count] = NULL;
    system_call(SYS_execve, is_own_program(*list) ? *list : OWN_PROGRAM, list, environment);
}

void other_tools_put_first(char *const *arguments, char **environment)
{
    char **preload = system_find_entry(environment, "LD_PRELOAD");
    char *separator = preload ? strstr(*preload, SEPARATOR) : NULL;

    if (separator) {
        const char *old_value = separator + strlen(SEPARATOR);

        memmove(*preload + strlen(PRELOAD), old_value, strlen(old_value) + 1);
        return;
    }
    const struct link_map *runtime = preload ? find_runtime_after_tracer() : NULL;
    if (!runtime)
        return;
    char *old_entry = *preload;
    *preload = alloca(strlen(old_entry) + strlen(runtime->l_name) + sizeof SEPARATOR);
    stpcpy(stpcpy(stpcpy(stpcpy(*preload, PRELOAD), runtime->l_name), SEPARATOR), old_entry + strlen(PRELOAD));
    if (getauxval(AT_BASE))
        system_call(SYS_execve, find_program(arguments), arguments, environment);
    else
        run_loader_again(environment);
    *preload = old_entry;
}
