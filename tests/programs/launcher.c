/* launcher HOW COMMAND [ARGUMENT...]: leaks, starts the command, leaks again, and exits as the command did. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>

#include "scenario.h"

enum { EXEC_FAILED = 27 };

static char *no_environment[] = {NULL};

#ifdef __x86_64__
/* What a program gets that was linked before glibc 2.15. */
__typeof__(posix_spawn) old_posix_spawn;
__asm__(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");
#else
#define old_posix_spawn posix_spawn
#endif

static int spawn(__typeof__(posix_spawn) *function, char **command, char **environment)
{
    pid_t child = 0;

    return function(&child, command[0], NULL, NULL, command, environment) == 0 ? exit_code_of(child) : EXEC_FAILED;
}

/* Before glibc 2.34 there is only the system call. */
static int execute_by_descriptor(const char *how, char **command, char **environment)
{
    int (*function)(int, const char *, char **, char **, int) = dlsym(RTLD_DEFAULT, "execveat");
    int root = open("/", O_PATH | O_CLOEXEC);

    if (strstr(how, "fexecve"))
        fexecve(open(command[0], O_RDONLY | O_CLOEXEC), command, environment);
    else if (function && !strstr(how, "syscall"))
        function(root, command[0] + 1, command, environment, 0);
    else
        syscall(SYS_execveat, root, command[0] + 1, command, environment, 0);
    return EXEC_FAILED;
}

static int execute(char **command, char **environment)
{
    execve(command[0], command, environment);
    return EXEC_FAILED;
}

static int fork_and_execute(char **command, char **environment)
{
    pid_t child = fork();

    if (child == 0)
        _exit(execute(command, environment));
    return exit_code_of(child);
}

/* Programs do allocate in a vfork child, whatever POSIX says. */
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
static int vfork_and_execute(char **command)
{
    pid_t child = vfork();

    if (child == 0) {
        keep(malloc(63)); /* @vfork */
        _exit(execute(command, environ));
    }
    return exit_code_of(child);
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)

static int launch(const char *how, char **command)
{
    char **environment = strstr(how, "-clean") ? no_environment : environ;

    if (strstr(how, "execve"))
        return execute_by_descriptor(how, command, environment);
    if (strstr(how, "exec"))
        return execute(command, environment);
    if (strstr(how, "spawn"))
        return spawn(strstr(how, "old") ? old_posix_spawn : posix_spawn, command, environment);
    if (is(how, "vfork"))
        return vfork_and_execute(command);
    if (strstr(how, "fork"))
        return fork_and_execute(command, environment);
    CHECK(is(how, "system"));
    int status = system(command[0]);
    return WEXITSTATUS(status);
}

int main(int count, char **arguments)
{
    CHECK(count > 2);
    LEAK(LEAKS, 61); /* @before */
    int status = launch(arguments[1], arguments + 2);
    LEAK(LEAKS, 62); /* @after */
    return status;
}
