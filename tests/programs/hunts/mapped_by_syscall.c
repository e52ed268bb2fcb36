/* Maps a buffer for each connection through syscall(), which passes by mmap(), and never unmaps it.
 * Right answer: 75 MiB of mappings keeps growing at the marked line. */
#include "../pacing.h"

#include <sys/syscall.h>

enum { CONNECTIONS = 600, BUFFER_SIZE = 128 * KIB, PAUSE_US = 2000 };

static void *buffers[CONNECTIONS];

static OPAQUE void *map_buffer(void)
{
    const long protection = PROT_READ | PROT_WRITE;
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long address = syscall(SYS_mmap, NULL, (size_t)BUFFER_SIZE, protection, flags, -1L, 0L); /* @allocates */

    CHECK(address != -1);
    return fill((void *)address, BUFFER_SIZE);
}

int main(void)
{
    for (int connection = 0; connection < CONNECTIONS; connection++) {
        buffers[connection] = map_buffer();
        usleep(PAUSE_US);
    }
    keep(buffers);
    return 0;
}
