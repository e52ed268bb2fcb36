/* launcher HOW COMMAND [ARGUMENT...]: leaks, starts the command, leaks again, and exits as the command did. */
#include <spawn.h>

#include "scenario.h"

enum { EXEC_FAILED = 27 };

static char *no_environment[] = {NULL};

static int spawn(char **command, char **environment)
{
    pid_t child = 0;

    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environment) == 0);
    return exit_code_of(child);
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

    if (strstr(how, "exec"))
        return execute(command, environment);
    if (strstr(how, "spawn"))
        return spawn(command, environment);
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
