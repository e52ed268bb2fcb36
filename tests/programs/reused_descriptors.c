/* reused_descriptors FILE: closes every descriptor above 2, and then puts the file at every one of those numbers. */
#include <fcntl.h>

#include "scenario.h"

enum { DESCRIPTORS = 1024, MORE_THAN_A_BUFFER = 100000 };

static void close_all(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < DESCRIPTORS; descriptor++)
        close(descriptor);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    LEAK(LEAKS, 31); /* @before */
    close_all();
    CHURN(MORE_THAN_A_BUFFER, 32); /* @closed */
    int file = open(arguments[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
    printf("the lowest free number is %d\n", file);
    for (int descriptor = file + 1; descriptor < DESCRIPTORS; descriptor++)
        CHECK(dup2(file, descriptor) == descriptor);
    CHURN(MORE_THAN_A_BUFFER, 33); /* @reused */
    fflush(stdout);
    pid_t child = fork();
    for (int descriptor = file; descriptor < DESCRIPTORS; descriptor++)
        CHECK(write(descriptor, "x", 1) == 1);
    LEAK(LEAKS, 34); /* @after */
    return child ? exit_code_of(child) : 0;
}
