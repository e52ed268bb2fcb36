/* The exported calls that start another program or end this one. libc's exec functions call each other directly, and
 * not by their exported names, so each needs its own hook. */
#include <alloca.h>
#include <paths.h>
#include <stdarg.h>

#include "tracer/entry/preload.h"
#include "tracer/process/inheritance.h"
#include "tracer/process/launch.h"
#include "tracer/process/process_exit.h"
#include "tracer/process/watched_call.h"

static int run_exec(long number, void *function, long program, char *const arguments[], char *const environment[])
{
    return (int)watched_call_run(
        &(struct libc_call){number, {program, (long)arguments, (long)environment}, .function = function});
}

static int run_path(const char *path, char *const arguments[], char *const environment[])
{
    preload_ensure();
    return run_exec(SYS_execve, real.execve, (long)path, arguments, environment);
}

static int run_name(const char *name, char *const arguments[], char *const environment[])
{
    preload_ensure();
    return run_exec(WATCHED_EXECVPE, real.execvpe, (long)name, arguments, environment);
}

EXPORT __typeof__(execve) execve __attribute__((alias("run_path")));
EXPORT __typeof__(execvpe) execvpe __attribute__((alias("run_name")));

EXPORT int execv(const char *path, char *const arguments[])
{
    return run_path(path, arguments, environ);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
    return run_name(name, arguments, environ);
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    preload_ensure();
    return run_exec(WATCHED_FEXECVE, real.fexecve, descriptor, arguments, environment);
}

/* Before 2.34, glibc has no such function. */
EXPORT int execveat(int folder, const char *path, char *const arguments[], char *const environment[], int flags)
{
    preload_ensure();
    return (int)watched_call_run(
        &(struct libc_call){SYS_execveat,
                            {folder, (long)path, (long)arguments, (long)environment, flags},
                            .function = real.execveat ? (void *)real.execveat : (void *)real.syscall,
                            .takes_number = !real.execveat});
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

static int spawn(__typeof__(posix_spawn) *function, struct launch_target target, pid_t *pid,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const arguments[], char *const environment[])
{
    struct inheritance inheritance = inheritance_decide(target, environment);
    pid_t unwanted = 0;
    pid_t *child = pid ? pid : &unwanted;
    int result = function(child, target.path, actions, attributes, arguments, INHERITED_ENVIRONMENT(inheritance));

    if (result == 0)
        launch_note(*child, target, inheritance.kind);
    return result;
}

#define DEFINE_SPAWN(name, search)                                                                           \
    EXPORT int name(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,              \
                    const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
    {                                                                                                        \
        preload_ensure();                                                                                    \
        return spawn(real.name, (struct launch_target){AT_FDCWD, program, search}, pid, actions, attributes, \
                     arguments, environment);                                                                \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

static void before_shell(void)
{
    struct launch_target shell = {.folder = AT_FDCWD, .path = _PATH_BSHELL};

    preload_ensure();
    struct inheritance inheritance = inheritance_decide(shell, environ);
    if (inheritance.copy_size)
        inheritance_remove_tracer(environ);
    if (inheritance.copy_size || inheritance.kind != WIRE_INHERITS_TRACER)
        launch_note(0, shell, inheritance.kind);
}

EXPORT int system(const char *command)
{
    before_shell();
    return real.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    before_shell();
    return real.popen(command, mode);
}

EXPORT void _exit(int status)
{
    preload_ensure();
    process_exit_begin(status);
    real._exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}
