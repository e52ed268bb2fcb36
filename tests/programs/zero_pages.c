/* Reads 256 MiB from calloc, which makes none of it resident, and writes to a mapping of 32 MiB. */
#include "pacing.h"

enum { READ_SIZE = 256 * MIB, WRITTEN_SIZE = 32 * MIB };

int main(void)
{
    char *zeros = keep(calloc(1, READ_SIZE));

    CHECK(zeros && !memchr(zeros, 1, READ_SIZE));
    fill(map_pages(WRITTEN_SIZE), WRITTEN_SIZE);
    hold_steady();
    return 0;
}
