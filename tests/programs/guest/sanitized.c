/* sanitized [COMMAND]: the tests build this with each sanitizer. It uses TLS and a thread, prints its name and whether
 * LD_PRELOAD names a runtime, and runs COMMAND. With none, it leaks. */
#include <sys/prctl.h>

#include "../scenario.h"

static __thread void *own_block;

static void *allocate(void *unused)
{
    own_block = malloc(1);
    free(own_block);
    return unused;
}

static void *leak(void *unused)
{
    LEAK(LEAKS, 1); /* @leak */
    return unused;
}

int main(int count, char **arguments)
{
    char name[16] = "";
    const char *preload = getenv("LD_PRELOAD");

    prctl(PR_GET_NAME, name);
    join_thread(start_thread(count > 1 ? allocate : leak, NULL, 0));
    printf("%s, runtime preloaded: %d\n", name, preload && strstr(preload, "san.so"));
    fflush(stdout);
    return count > 1 ? WEXITSTATUS(system(arguments[1])) : 0; /* NOLINT(cert-env33-c) */
}
