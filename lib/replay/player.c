/* Plays a script against whichever malloc this process has. It links to libc alone, and takes nothing from malloc for
 * itself. The script is standard input, and the score is standard output. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/constants.h"
#include "replay/protocol.h"
#include "wire/clock.h"

enum { STATUS_SIZE = 8192, PAGES_PER_PROGRESS = 4096 };

struct player_thread {
    pthread_t handle;
    sem_t has_part;
    bool started;
    uint64_t rounds_left;
    const struct script_step *steps;
    uint32_t count;
};

static struct player_score *score;
static void *_Atomic *slots;
static sem_t part_done;
static size_t page_size;
static size_t own_bytes;

static _Noreturn void fail(const char *cause)
{
    fprintf(stderr, "%s\n", cause);
    _exit(EXIT_FAILURE);
}

/* The player's own tables are resident from the start, so that exactly their size can be taken off the peak. */
static void *map_table(size_t count, size_t item_size)
{
    size_t size = (count * item_size / page_size + 1) * page_size;
    void *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (table == MAP_FAILED)
        fail("no memory is left for the player's tables");
    own_bytes += size;
    return table;
}

static void read_script(void *target, size_t size, uint64_t *offset)
{
    if (pread(STDIN_FILENO, target, size, (off_t)*offset) != (ssize_t)size)
        fail("the script is cut short");
    *offset += size;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void *allocate(const struct script_step *step)
{
    size_t alignment = (size_t)1 << step->alignment_shift;
    void *block = NULL;

    if (alignment < sizeof(void *))
        block = malloc(step->size);
    else if (posix_memalign(&block, alignment, step->size) != 0)
        block = NULL;
    /* An allocator may return NULL for no bytes, but in a slot NULL means that the block is not allocated yet. */
    if (!block && !step->size)
        block = malloc(1);
    if (!block)
        fail("the allocator ran out of memory");
    return block;
}

/* Writes to each page of a block. Returns the nanoseconds that this took, or 0 for a block too small to be timed. */
static uint64_t touch(volatile char *block, size_t size)
{
    uint64_t start = size > page_size ? wire_monotonic_ns() : 0;

    for (size_t offset = 0, pages = 1; offset < size; offset += page_size, pages++) {
        block[offset] = 1;
        if (pages % PAGES_PER_PROGRESS == 0)
            score->progress++;
    }
    if (size)
        block[size - 1] = 1;
    return start ? wire_monotonic_ns() - start : 0;
}

/* Frees a slot's block. Returns the nanoseconds spent waiting for another thread to allocate it. */
static uint64_t release(void *_Atomic *slot)
{
    void *block = atomic_load_explicit(slot, memory_order_acquire);
    uint64_t waited = 0;

    if (!block) {
        uint64_t start = wire_monotonic_ns();

        while (!(block = atomic_load_explicit(slot, memory_order_acquire)))
            sched_yield();
        waited = wire_monotonic_ns() - start;
    }
    atomic_store_explicit(slot, NULL, memory_order_relaxed);
    free(block);
    return waited;
}

static void play_part(const struct player_thread *thread)
{
    uint64_t start = wire_monotonic_ns();
    uint64_t waiting = 0;
    uint64_t touching = 0;

    for (const struct script_step *step = thread->steps; step < thread->steps + thread->count; step++) {
        if (step->is_free) {
            waiting += release(&slots[step->slot]);
            continue;
        }
        void *block = allocate(step);
        touching += touch(block, step->size);
        atomic_store_explicit(&slots[step->slot], block, memory_order_release);
    }
    score->allocator_ns += wire_monotonic_ns() - start - waiting - touching;
    score->touch_ns += touching;
    score->progress++;
}

static void *run_thread(void *argument)
{
    struct player_thread *thread = argument;

    while (thread->rounds_left) {
        await(&thread->has_part);
        play_part(thread);
        thread->rounds_left--;
        sem_post(&part_done);
    }
    return NULL;
}

static void start_part(struct player_thread *thread)
{
    if (!thread->started &&
        (sem_init(&thread->has_part, 0, 0) != 0 || pthread_create(&thread->handle, NULL, run_thread, thread) != 0))
        fail("cannot start as many threads as the program had; raise 'ulimit -u'");
    thread->started = true;
    sem_post(&thread->has_part);
}

static void play_round(struct player_thread *threads, const struct script_part *parts, size_t count,
                       const struct script_step *steps)
{
    size_t other_parts = 0;

    for (const struct script_part *part = parts; part < parts + count; part++) {
        threads[part->thread].steps = steps;
        threads[part->thread].count = part->steps;
        steps += part->steps;
        if (part->thread != SCRIPT_MAIN_THREAD) {
            start_part(&threads[part->thread]);
            other_parts++;
        }
    }
    if (other_parts < count)
        play_part(&threads[SCRIPT_MAIN_THREAD]);
    for (size_t index = 0; index < other_parts; index++)
        await(&part_done);
    for (const struct script_part *part = parts; part < parts + count; part++)
        if (part->thread != SCRIPT_MAIN_THREAD && !threads[part->thread].rounds_left)
            pthread_join(threads[part->thread].handle, NULL);
}

/* This reads /proc, since the peak that getrusage gives may be that of the process before its exec. */
static uint64_t peak_rss(void)
{
    static const char key[] = "\nVmHWM:";
    char status[STATUS_SIZE] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    const char *line = file >= 0 && read(file, status, sizeof status - 1) > 0 ? strstr(status, key) : NULL;

    if (!line)
        fail("cannot read the peak from /proc/self/status; mount /proc");
    close(file);
    return strtoull(line + strlen(key), NULL, DECIMAL) * KIB;
}

static uint64_t page_faults(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

static void play(const struct script_header *header)
{
    struct player_thread *threads = map_table(header->threads, sizeof *threads);
    struct script_part *parts = map_table(ROUND_MAX_PARTS, sizeof *parts);
    struct script_step *steps = map_table(ROUND_MAX_STEPS, sizeof *steps);
    uint64_t offset = header->threads_offset;

    slots = map_table(header->slots, sizeof *slots);
    for (size_t thread = 0; thread < header->threads; thread++)
        read_script(&threads[thread].rounds_left, sizeof threads->rounds_left, &offset);
    sem_init(&part_done, 0, 0);
    uint64_t earlier_faults = page_faults();
    offset = sizeof *header;
    for (uint64_t index = 0; index < header->rounds; index++) {
        struct script_round round;

        read_script(&round, sizeof round, &offset);
        if (round.parts > ROUND_MAX_PARTS || round.steps > ROUND_MAX_STEPS)
            fail("the script is damaged");
        read_script(parts, round.parts * sizeof *parts, &offset);
        read_script(steps, round.steps * sizeof *steps, &offset);
        play_round(threads, parts, round.parts, steps);
    }
    score->page_faults = page_faults() - earlier_faults;
    uint64_t peak = peak_rss();
    score->peak_rss_bytes = peak > own_bytes ? peak - own_bytes : 0;
    score->finished = true;
}

/* The argument, if any, is the allocator's library. The loader goes on even if it cannot preload that. */
int main(int count, char **arguments)
{
    struct script_header header;

    page_size = (size_t)sysconf(_SC_PAGESIZE);
    score = mmap(NULL, sizeof *score, PROT_READ | PROT_WRITE, MAP_SHARED, STDOUT_FILENO, 0);
    if (score == MAP_FAILED || pread(STDIN_FILENO, &header, sizeof header, 0) != sizeof header ||
        header.magic != SCRIPT_MAGIC)
        fail(PLAYER_NAME " is started by the memtrack that it was built with; run 'memtrack replay'");
    /* What an allocator prints must not land in the score. */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    if (count > 1 && !dlopen(arguments[1], RTLD_LAZY | RTLD_NOLOAD))
        fail("the loader did not preload the allocator; try 'memtrack doctor' on it");
    play(&header);
    _exit(EXIT_SUCCESS);
}
