#include "tracer/launch.h"

#include <limits.h>
#include <paths.h>
#include <string.h>

#include "tracer/lock.h"
#include "tracer/record.h"
#include "tracer/transport.h"

/* Under the lock. */
static char candidate[PATH_MAX];
static char program_path[PATH_MAX];

bool launch_inherits_tracer(char *const *environment)
{
    const char *preload = system_find_variable(environment, "LD_PRELOAD");

    return preload && strstr(preload, WIRE_TRACER_NAME) && system_find_variable(environment, WIRE_ENV_SOCKET);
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

void launch_note(int32_t pid, const char *path, bool search, char *const *environment)
{
    KEEP_ERRNO;

    if (!path || !session_ensure() || (!session.follows_children && pid != session.pid))
        return;
    struct wire_launch launch = {pid,
                                 launch_inherits_tracer(environment) ? WIRE_INHERITS_TRACER : WIRE_INHERITS_NOTHING};
    lock_take();
    size_t length = system_absolute_path(search ? search_path(path) : path, program_path, sizeof program_path);
    record_note(WIRE_LAUNCH, &launch, sizeof launch, program_path, length);
    lock_release();
}

void launch_before_exec(const char *path, bool search, char *const *environment)
{
    if (session_ensure() && system_pid() == session.pid)
        transport_hurry(true);
    launch_note(system_pid(), path, search, environment);
}

int launch_after_exec(int result)
{
    uint64_t pid = (uint64_t)system_pid();

    if (!session_ensure())
        return result;
    record_note(WIRE_LAUNCH_FAILED, &pid, sizeof pid, NULL, 0);
    if (system_pid() == session.pid)
        transport_hurry(false);
    return result;
}
