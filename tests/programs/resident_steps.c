/* Takes 8 MiB more at each line of its input, in the way that its argument names, and says "done" before each. Only
 * "holes" is different: it follows the protocol of pacing.py. */
#include <fcntl.h>
#include <poll.h>
#include <sys/shm.h>

#include "pacing.h"
#include "wire/system_call.h"

enum { STEP = 8 * MIB, MOST_STEPS = 32, PIECES = 16, PIECE = STEP / PIECES, THREADS = 64, NAME_SIZE = 64 };
enum { WRITABLE = PROT_READ | PROT_WRITE, OWNER_ONLY = 0600 };

static char global[MOST_STEPS * STEP];
static char *buffer;
static int ids[MOST_STEPS * PIECES];
static int segments;

static void *use_stack(void *waits)
{
    char frame[16 * KIB];

    fill(frame, sizeof frame);
    if (waits)
        pause();
    return NULL;
}

static OPAQUE void start_threads_for(const char *mode)
{
    REPEAT(THREADS)
    {
        pthread_t thread;

        CHECK(pthread_create(&thread, NULL, use_stack, is(mode, "living") ? &thread : NULL) == 0); /* @thread */
        if (is(mode, "joined"))
            join_thread(thread);
    }
}

static void name_segment(char *name, int number)
{
    snprintf(name, NAME_SIZE, "/memtrack-test-%d-%d", getpid(), number);
}

static OPAQUE void make_segment(const char *mode)
{
    char name[NAME_SIZE];

    name_segment(name, segments++);
    int file = is(mode, "memfd") ? (int)syscall(SYS_memfd_create, "piece", 0)
                                 : shm_open(name, O_RDWR | O_CREAT | O_EXCL, OWNER_ONLY);
    CHECK(file >= 0 && ftruncate(file, PIECE) == 0);
    void *pages = mmap(NULL, PIECE, WRITABLE, MAP_SHARED, file, 0); /* @segment */
    CHECK(pages != MAP_FAILED);
    fill(pages, PIECE);
    if (!is(mode, "mapped"))
        munmap(pages, PIECE);
    if (!is(mode, "memfd"))
        close(file);
    if (!is(mode, "named"))
        shm_unlink(name);
}

static void make_sysv_segment(void)
{
    int id = shmget(IPC_PRIVATE, PIECE, OWNER_ONLY);

    CHECK(id >= 0);
    ids[segments++] = id;
    shmdt(fill(shmat(id, NULL, 0), PIECE));
}

static void remove_segments(const char *mode)
{
    char name[NAME_SIZE];

    for (int number = 0; number < segments; number++) {
        name_segment(name, number);
        if (is(mode, "sysv"))
            shmctl(ids[number], IPC_RMID, NULL);
        else
            shm_unlink(name);
    }
}

static void take_step(const char *mode, size_t step)
{
    if (buffer)
        fill(buffer + step * STEP, STEP);
    else if (is(mode, "instruction"))
        fill((void *)system_call(SYS_mmap, NULL, STEP, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1), STEP);
    else if (is(mode, "unjoined") || is(mode, "living") || is(mode, "joined"))
        start_threads_for(mode);
    else if (is(mode, "sysv"))
        REPEAT(PIECES) make_sysv_segment();
    else
        REPEAT(PIECES) make_segment(mode);
}

/* The daemon seldom samples a process that stands still. */
static void work_until_input(void)
{
    enum { PAUSE_MS = 10 };

    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PAUSE_MS) <= 0)
        CHURN(CALLS_PER_STEP, 1);
}

static void leave_holes(void)
{
    enum { BLOCKS = 1024, BLOCK_SIZE = 64 * KIB };
    static void *blocks[BLOCKS];
    static void *pins[BLOCKS];

    for (size_t index = 0; index < BLOCKS; index++) {
        blocks[index] = fill(malloc(BLOCK_SIZE), BLOCK_SIZE);
        pins[index] = keep(malloc(1)); /* @pin */
    }
    for (size_t index = 0; index < BLOCKS; index++)
        free(blocks[index]);
    fputs("waiting\n", stderr);
    work_until_input();
    print_rss();
    keep(pins);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    const char *mode = arguments[1];
    char order = 0;

    if (is(mode, "holes")) {
        leave_holes();
        return 0;
    }
    if (is(mode, "block"))
        buffer = calloc(MOST_STEPS, STEP); /* @block */
    else if (is(mode, "mapping"))
        buffer = mmap(NULL, sizeof global, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @mapping */
    else if (is(mode, "globals"))
        buffer = global;
    for (size_t step = 0; step < MOST_STEPS; step++) {
        say("done\n");
        work_until_input();
        if (read(STDIN_FILENO, &order, 1) != 1)
            break;
        take_step(mode, step);
    }
    remove_segments(mode);
    return 0;
}
