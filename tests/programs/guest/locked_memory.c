/* locked_memory FLAGS LIMIT-IN-MIB: calls mlockall under that limit, without the right to exceed it, and then starts a
 * thread. Prints the outcome, and whether memory from before and after the call is locked and resident. */
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../scenario.h"

enum { MIB = 1 << 20, SIZE = 1 << 16, THREAD_STACK = 1 << 17, BLOCK = 63 };

static void give_up_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    CHECK(syscall(SYS_capset, &header, none) == 0);
}

static void describe(const char *name, char *pages)
{
    unsigned char resident[SIZE / 4096] = {0};

    CHECK(mincore(pages, SIZE, resident) == 0);
    printf("%s: resident %d, locked %d\n", name, resident[0] & 1, madvise(pages, SIZE, MADV_DONTNEED) != 0);
}

static void *leak(void *unused)
{
    LEAK(LEAKS, BLOCK); /* @thread */
    return unused;
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    rlim_t limit = strtoul(arguments[2], NULL, 10) * MIB;
    char *earlier = map_pages(SIZE);

    CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}) == 0);
    give_up_capabilities();
    printf("%s\n", mlockall((int)strtol(arguments[1], NULL, 10)) == 0 ? "locked" : strerror(errno));
    describe("earlier", earlier);
    describe("later", map_pages(SIZE));
    join_thread(start_thread(leak, NULL, THREAD_STACK));
    return 0;
}
