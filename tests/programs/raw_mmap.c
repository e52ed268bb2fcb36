/* Takes half a MiB at each step without libc's mmap, and prints each address. With "instruction" it makes the system
 * call itself. Otherwise it goes through syscall(), also for mappings that it moves and removes, and with "--wait" it
 * first waits for the test. */
#include "pacing.h"
#include "wire/system_call.h"

enum { PIECE = MIB / 2, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, WRITABLE = PROT_READ | PROT_WRITE };

/* The sixth argument is the only one that syscall() finds on the stack. */
static void map_second_page(void)
{
    long page = getpagesize();
    int file = (int)syscall(SYS_memfd_create, "pages", 0);

    CHECK(pwrite(file, "x", 1, page) == 1);
    long address = syscall(SYS_mmap, NULL, page, PROT_READ, MAP_PRIVATE, file, page);
    CHECK(address != -1 && *(const char *)address == 'x');
    CHECK(syscall(SYS_munmap, address, page) == 0);
    CHECK(syscall(SYS_mmap, NULL, 0L, PROT_READ, MAP_PRIVATE, file, 0L) == -1 && errno == EINVAL);
    close(file);
}

static OPAQUE long map_through_libc(void)
{
    long small = syscall(SYS_mmap, NULL, (size_t)KIB, WRITABLE, ANONYMOUS, -1, 0L);          /* @small */
    long moved = syscall(SYS_mremap, small, (size_t)KIB, (size_t)PIECE, MREMAP_MAYMOVE, 0L); /* @moved */

    CHECK(syscall(SYS_munmap, moved, (size_t)PIECE) == 0);
    map_second_page();
    long kept = syscall(SYS_mmap, NULL, (size_t)PIECE, WRITABLE, ANONYMOUS, -1, 0L); /* @kept */
    CHECK(kept != -1);
    return kept;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";

    if (strcmp(mode, "--wait") == 0) {
        puts("waiting");
        fflush(stdout);
        getchar();
    }
    /* Its only call of malloc, for stdout's buffer, comes after a pause. That must not make its life look like
     * start-up. */
    end_step();
    for (int step = 0; step < STEPS; step++) {
        long address = strcmp(mode, "instruction") == 0 ? system_call(SYS_mmap, NULL, PIECE, WRITABLE, ANONYMOUS, -1)
                                                        : map_through_libc();

        CHECK(address != -1);
        fill((void *)address, PIECE);
        printf("%ld\n", address);
        end_step();
    }
    return 0;
}
