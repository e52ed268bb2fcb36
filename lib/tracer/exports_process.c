/* The calls that start another program or end this one. They change nothing about the call; they let the daemon say
 * which programs it could not trace and why, and they empty the stream before the image is gone.
 * libc's exec functions call each other internally, so each needs its own hook. */
#include <alloca.h>
#include <limits.h>
#include <paths.h>
#include <stdarg.h>
#include <string.h>

#include "tracer/lock.h"
#include "tracer/next.h"
#include "tracer/record.h"
#include "tracer/transport.h"

/* Under the lock. */
static char candidate[PATH_MAX];
static char program_path[PATH_MAX];

static bool inherits_tracer(char *const *environment)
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
            if (syscall(SYS_faccessat, AT_FDCWD, candidate, X_OK) == 0)
                return candidate;
        }
        folders += length;
    }
    return name;
}

static void note_launch(int32_t pid, const char *path, bool search, char *const *environment)
{
    KEEP_ERRNO;

    if (!path || !session_ensure() || (!session.follows_children && pid != session.pid))
        return;
    struct wire_launch launch = {pid, inherits_tracer(environment)};
    lock_take();
    size_t length = system_absolute_path(search ? search_path(path) : path, program_path, sizeof program_path);
    record_note(WIRE_LAUNCH, &launch, sizeof launch, program_path, length);
    lock_release();
}

static void before_exec(const char *path, bool search, char *const *environment)
{
    next_resolve();
    if (session_ensure() && system_pid() == session.pid)
        transport_hurry(true);
    note_launch(system_pid(), path, search, environment);
}

/* An exec that returns has failed. */
static int after_exec(int result)
{
    uint64_t pid = (uint64_t)system_pid();

    if (!session_ensure())
        return result;
    record_note(WIRE_LAUNCH_FAILED, &pid, sizeof pid, NULL, 0);
    if (system_pid() == session.pid)
        transport_hurry(false);
    return result;
}

static int run_path(const char *path, char *const arguments[], char *const environment[])
{
    before_exec(path, false, environment);
    return after_exec(next.execve(path, arguments, environment));
}

static int run_name(const char *name, char *const arguments[], char *const environment[])
{
    before_exec(name, true, environment);
    return after_exec(next.execvpe(name, arguments, environment));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return run_path(path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return run_path(path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return run_name(name, arguments, environment);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
    return run_name(name, arguments, environ);
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    before_exec(arguments[0], true, environment);
    return after_exec(next.fexecve(descriptor, arguments, environment));
}

typedef int runner(const char *program, char *const arguments[], char *const environment[]);

static int run_list(runner *run, const char *program, const char *first, va_list rest, bool ends_with_environment)
{
    size_t count = 1;
    va_list counting;

    va_copy(counting, rest);
    while (va_arg(counting, const char *))
        count++;
    va_end(counting);
    const char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = first;
    for (size_t index = 1; index <= count; index++)
        arguments[index] = va_arg(rest, const char *);
    return run(program, (char *const *)arguments, ends_with_environment ? va_arg(rest, char *const *) : environ);
}

#define DEFINE_LIST_EXEC(name, run, ends_with_environment)                       \
    EXPORT int name(const char *program, const char *first, ...)                 \
    {                                                                            \
        va_list rest;                                                            \
        va_start(rest, first);                                                   \
        int result = run_list(run, program, first, rest, ends_with_environment); \
        va_end(rest);                                                            \
        return result;                                                           \
    }

DEFINE_LIST_EXEC(execl, run_path, false)
DEFINE_LIST_EXEC(execle, run_path, true)
DEFINE_LIST_EXEC(execlp, run_name, false)

#define DEFINE_SPAWN(name, search)                                                                           \
    EXPORT int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,              \
                    const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
    {                                                                                                        \
        pid_t unwanted = 0;                                                                                  \
        pid_t *child = pid ? pid : &unwanted;                                                                \
        next_resolve();                                                                                      \
        int result = next.name(child, program, actions, attributes, arguments, environment);                 \
        if (result == 0)                                                                                     \
            note_launch(*child, program, search, environment);                                               \
        return result;                                                                                       \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

static void before_shell(void)
{
    next_resolve();
    if (!inherits_tracer(environ))
        note_launch(0, _PATH_BSHELL, false, environ);
}

EXPORT int system(const char *command)
{
    before_shell();
    return next.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    before_shell();
    return next.popen(command, mode);
}

EXPORT void _exit(int status)
{
    next_resolve();
    session_note_exit(status);
    next._exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}
