#include "tracer/process/inheritance.h"

#include <limits.h>
#include <string.h>

#include "tracer/session.h"
#include "tracer/system/lock.h"

#define SEPARATORS ": "

_Atomic bool inheritance_barred_by_sandbox;

/* Finds the tracer's entry in the value of LD_PRELOAD. The range is empty if there is none. */
static struct range find_tracer(const char *preload)
{
    while (preload && *preload) {
        size_t length = strcspn(preload, SEPARATORS);
        const char *name = strstr(preload, WIRE_TRACER_NAME);

        if (name && name < preload + length)
            return (struct range){(uintptr_t)preload, length};
        preload += length ? length : 1;
    }
    return (struct range){0};
}

void inheritance_remove_tracer(char *const *environment)
{
    const char *preload = system_find_variable(environment, "LD_PRELOAD");

    for (struct range entry = find_tracer(preload); entry.size; entry = find_tracer(preload)) {
        const char *rest = (const char *)entry.start + entry.size;

        if (*rest)
            rest++;
        memmove((char *)entry.start, rest, strlen(rest) + 1);
    }
}

/* The tracer's file may be unreadable after a change of root or user. A name with no slash is left to the loader. */
static bool is_out_of_reach(struct range entry)
{
    static char path[PATH_MAX]; /* under the lock */

    if (entry.size >= sizeof path)
        return false;
    *(char *)mempcpy(path, (const char *)entry.start, entry.size) = '\0';
    if (!strchr(path, '/') || strchr(path, '$'))
        return false;
    int descriptor = system_open(path);
    if (descriptor >= 0)
        system_close(descriptor);
    return descriptor < 0 && (errno == ENOENT || errno == EACCES);
}

static size_t measure_list(char *const *environment)
{
    size_t count = 0;

    while (environment[count])
        count++;
    return (count + 1) * sizeof *environment;
}

static enum wire_inheritance find_kind(char *const *environment, struct range entry)
{
    const char *socket = system_find_variable(environment, WIRE_ENV_SOCKET);

    if (socket && inheritance_barred_by_sandbox)
        return WIRE_INHERITS_SANDBOX;
    if (!entry.size)
        return WIRE_INHERITS_NOTHING;
    if (is_out_of_reach(entry))
        return WIRE_INHERITS_NO_FILE;
    if (!socket)
        return WIRE_INHERITS_NOTHING;
    return strcmp(socket, session.address.sun_path) == 0 ? WIRE_INHERITS_TRACER : WIRE_INHERITS_OTHER_DAEMON;
}

struct inheritance inheritance_decide(struct launch_target target, char *const *environment)
{
    KEEP_ERRNO;
    struct range entry = find_tracer(system_find_variable(environment, "LD_PRELOAD"));
    struct inheritance inheritance = {.environment = environment};

    HOLD_LOCK;
    inheritance.kind = find_kind(environment, entry);
    bool is_barred = inheritance.kind == WIRE_INHERITS_SANDBOX || inheritance.kind == WIRE_INHERITS_NO_FILE;
    if (entry.size && (is_barred || (target.path && launch_target_is_foreign(target))))
        inheritance.copy_size = measure_list(environment) + strlen(*system_find_entry(environment, "LD_PRELOAD")) + 1;
    return inheritance;
}

char *const *inheritance_copy(struct inheritance inheritance, void *room)
{
    if (!inheritance.copy_size)
        return inheritance.environment;
    size_t list_size = measure_list(inheritance.environment);
    char **copy = memcpy(room, inheritance.environment, list_size);
    char **preload = system_find_entry(copy, "LD_PRELOAD");

    *preload = memcpy((char *)room + list_size, *preload, strlen(*preload) + 1);
    inheritance_remove_tracer(copy);
    return copy;
}
