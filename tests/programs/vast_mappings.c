/* Reserves 8 GiB and touches 16 MiB of it. Maps all of the file that is its argument, and reads it. */
#include <fcntl.h>

#include "pacing.h"

enum { RESERVED_MIB = 8192, TOUCHED = 16 * MIB };

static char *reserved;
static char *contents;

int main(int count, char **arguments)
{
    CHECK(count == 2);
    int file = open(arguments[1], O_RDONLY);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

    reserved = mmap(NULL, (size_t)RESERVED_MIB * MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
    contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    CHECK(reserved != MAP_FAILED && contents != MAP_FAILED);
    fill(reserved, TOUCHED);
    for (size_t offset = 0; offset < size; offset += (size_t)getpagesize())
        CHECK(contents[offset] == 0);
    hold_steady();
    print_rss();
    keep(&reserved);
    keep(&contents);
    return 0;
}
