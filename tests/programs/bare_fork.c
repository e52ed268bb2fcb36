/* bare_fork _Fork|clone: makes a child in a way that runs no atfork handlers. */
#include <signal.h>
#include <sys/syscall.h>

#include "scenario.h"

enum { CHILD_STATUS = 7 };

static pid_t fork_without_handlers(const char *how)
{
    pid_t (*function)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, how);

    /* Before glibc 2.34 there is no _Fork. */
    if (is(how, "_Fork") && function)
        return function();
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

int main(int count, char **arguments)
{
    void *inherited = keep(malloc(51)); /* @before */

    CHECK(count == 2);
    pid_t child = fork_without_handlers(arguments[1]);
    if (child == 0) {
        free(inherited);
        LEAK(LEAKS, 52); /* @child */
        _exit(CHILD_STATUS);
    }
    keep(inherited);
    CHECK(exit_code_of(child) == CHILD_STATUS);
    LEAK(LEAKS, 53); /* @after */
    return 0;
}
