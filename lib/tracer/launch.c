#include "tracer/launch.h"

#include <limits.h>
#include <paths.h>
#include <string.h>

#include "tracer/lock.h"
#include "tracer/record.h"
#include "tracer/sandbox.h"
#include "tracer/strings.h"
#include "tracer/transport.h"

#define DESCRIPTOR_FOLDER "/proc/self/fd/"

/* Under the lock. */
static char candidate[PATH_MAX];
static char program_path[PATH_MAX];

enum wire_inheritance launch_find_inheritance(char *const *environment)
{
    const char *preload = system_find_variable(environment, "LD_PRELOAD");
    const char *socket = system_find_variable(environment, WIRE_ENV_SOCKET);

    if (!preload || !strstr(preload, WIRE_TRACER_NAME) || !socket)
        return WIRE_INHERITS_NOTHING;
    if (!*socket)
        return sandbox_bars_tracer() ? WIRE_INHERITS_SANDBOX : WIRE_INHERITS_NOTHING;
    return strcmp(socket, session.address.sun_path) == 0 ? WIRE_INHERITS_TRACER : WIRE_INHERITS_OTHER_DAEMON;
}

static const char *search_path(const char *name)
{
    const char *folders = system_find_variable(environ, "PATH");
    size_t name_size = strlen(name) + 1;

    if (strchr(name, '/'))
        return name;
    for (folders = folders ? folders : _PATH_DEFPATH; *folders; folders += *folders == ':') {
        size_t length = strcspn(folders, ":");

        if (length && length + 1 + name_size <= sizeof candidate) {
            memcpy(candidate, folders, length);
            candidate[length] = '/';
            memcpy(candidate + length + 1, name, name_size);
            if (system_call(SYS_faccessat, AT_FDCWD, candidate, X_OK) == 0)
                return candidate;
        }
        folders += length;
    }
    return name;
}

static const char *follow_descriptor(int folder, const char *path)
{
    char link[sizeof DESCRIPTOR_FOLDER "4294967295"];

    *strings_put_number(stpcpy(link, DESCRIPTOR_FOLDER), (unsigned)folder) = '\0';
    long length = system_call(SYS_readlinkat, AT_FDCWD, link, candidate, sizeof candidate);
    if (length <= 0 || (size_t)length + 1 + strlen(path) >= sizeof candidate)
        return path;
    if (*path)
        candidate[length++] = '/';
    stpcpy(candidate + length, path);
    return candidate;
}

static const char *find_path(struct launch_target target)
{
    if (target.search)
        return search_path(target.path);
    return target.folder == AT_FDCWD || *target.path == '/' ? target.path
                                                            : follow_descriptor(target.folder, target.path);
}

void launch_note(int32_t pid, struct launch_target target, char *const *environment)
{
    KEEP_ERRNO;

    if (!target.path || !session_ensure() || (!session.follows_children && pid != session.pid))
        return;
    struct wire_launch launch = {pid, launch_find_inheritance(environment)};
    lock_take();
    size_t length = system_absolute_path(find_path(target), program_path, sizeof program_path);
    record_note(WIRE_LAUNCH, &launch, sizeof launch, program_path, length);
    lock_release();
}

void launch_before_exec(struct launch_target target, char *const *environment)
{
    if (!session_ensure())
        return;
    if (system_pid() == session.pid)
        transport_hurry(true);
    launch_note(system_pid(), target, environment);
}

void launch_after_failed_exec(void)
{
    KEEP_ERRNO;

    if (!session_ensure())
        return;
    record_note(WIRE_LAUNCH_FAILED, &(uint64_t){(uint64_t)system_pid()}, sizeof(uint64_t), NULL, 0);
    if (system_pid() == session.pid)
        transport_hurry(false);
}

char **launch_switch_off_tracer(char **environment)
{
    static char empty[] = WIRE_ENV_SOCKET "=";
    char **entry = system_find_entry(environment, WIRE_ENV_SOCKET);

    if (entry)
        *entry = empty;
    return environment;
}

/* It is 0 if no copy is needed. */
size_t launch_copy_size(char *const *environment)
{
    size_t count = 0;

    if (!environment || !sandbox_bars_tracer())
        return 0;
    while (environment[count])
        count++;
    return (count + 1) * sizeof *environment;
}

char *const *launch_make_safe(char *const *environment, char **room, size_t size)
{
    return size ? launch_switch_off_tracer(memcpy(room, environment, size)) : environment;
}
