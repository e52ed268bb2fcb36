/* A plugin that forgets its scratch buffer on one request in ten. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_SIZE = 16384, ODD_REQUEST_PERIOD = 10 };

unsigned handle_request(unsigned request);

unsigned handle_request(unsigned request)
{
    char *scratch = malloc(SCRATCH_SIZE);

    if (!scratch)
        return 0;
    snprintf(scratch, SCRATCH_SIZE, "request %u", request);
    if (request % ODD_REQUEST_PERIOD == 0)
        return 0; // NOLINT(clang-analyzer-unix.Malloc): the leak that the example is about
    unsigned length = (unsigned)strlen(scratch);
    free(scratch);
    return length;
}
