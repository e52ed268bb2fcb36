/* Linked with --wrap=main, this runs a workload once for each line of input, so that one can attach in between.
 * Each run is in a forked child, since a workload's state is good for only one. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int __real_main(int count, char **arguments);
int __wrap_main(int count, char **arguments);

int __wrap_main(int count, char **arguments)
{
    char line[64];
    int status = 0;

    puts("ready");
    while (!status && fflush(stdout) == 0 && fgets(line, sizeof line, stdin)) {
        pid_t child = fork();

        if (child == 0)
            return __real_main(count, arguments);
        if (child < 0 || waitpid(child, &status, 0) < 0)
            return 1;
    }
    return status != 0;
}
