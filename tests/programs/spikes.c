/* Resident memory that rises and falls, as the arguments say. Each is one step. */
#include <signal.h>

#include "scenario.h"
#include "tracer/memtrack.h"

enum { MIB = 1 << 20, PAGE = 4096, SMALL = 1000 };

static void *touch(void *block, size_t size)
{
    CHECK(block);
    for (size_t offset = 0; offset < size; offset += PAGE)
        ((volatile char *)block)[offset] = 1;
    return block;
}

static char *reserve(size_t size)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0); /* @reserve */

    CHECK(pages != MAP_FAILED);
    return keep(pages);
}

/* The last block keeps glibc from giving back the others. */
static void leave_free_memory(size_t size)
{
    void **list = NULL;

    for (size_t done = 0; done < size; done += SMALL) {
        void **node = malloc(SMALL); /* @freed */

        CHECK(node);
        *node = list;
        list = node;
    }
    keep(malloc(2 * SMALL));
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

static void take_step(const char *step, size_t size)
{
    if (is(step, "hold")) {
        keep(touch(malloc(size), size)); /* @hold */
    } else if (is(step, "spike")) {
        free(touch(malloc(size), size)); /* @spike */
    } else if (is(step, "lesser")) {
        free(touch(calloc(1, size), size)); /* @lesser */
    } else if (is(step, "untouched")) {
        CHECK(keep(malloc(size))); /* @untouched */
    } else if (is(step, "fleeting")) {
        free(keep(malloc(size))); /* @fleeting */
    } else if (is(step, "fill")) {
        touch(reserve(8 * size), size);
    } else if (is(step, "map")) {
        void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @map */

        CHECK(munmap(touch(pages, size), size) == 0);
    } else if (is(step, "freed")) {
        leave_free_memory(size);
    } else if (is(step, "wait")) {
        wait_for_test();
    } else if (is(step, "kill")) {
        raise(SIGKILL);
    } else if (is(step, "fork")) {
        pid_t child = fork();

        if (child)
            exit(waitpid(child, NULL, 0) != child);
    } else {
        memtrack_mark(step);
    }
}

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++) {
        char *mebibytes = arguments[index];
        const char *step = strsep(&mebibytes, "=");

        take_step(step, mebibytes ? strtoul(mebibytes, NULL, 10) * MIB : 1);
    }
    return 0;
}
