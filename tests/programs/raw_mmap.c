/* Takes half a MiB at each step without libc's mmap, and prints each address. */
#include <sys/syscall.h>

#include "pacing.h"

enum { PIECE = MIB / 2 };

int main(void)
{
    for (int step = 0; step < STEPS; step++) {
        long address =
            syscall(SYS_mmap, NULL, (size_t)PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);

        CHECK(address != -1);
        fill((void *)address, PIECE);
        printf("%ld\n", address);
        end_step();
    }
    return 0;
}
