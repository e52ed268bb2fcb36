/* other_allocator LIBRARY MALLOC FREE [busy | scribble SEED]. Uses an allocator's two functions, and waits. An empty
 * LIBRARY is the program itself, with what is preloaded. */
#include "../chance.h"
#include "../scenario.h"

enum {
    RECORDS = 20000,
    RECORD_SIZE = 320,
    BUFFERS = 16,
    BUFFER_SIZE = 3 << 20,
    LOST_SIZE = 896,
    HUGE_SIZE = 80 << 20,
    PAGE = 4096,
};

void *records[RECORDS];
void *buffers[BUFFERS];
void *huge_buffer;

static void *(*allocate_block)(size_t);
static void (*free_block)(void *);
static pthread_barrier_t all_freed;

static void *allocate(size_t size)
{
    return memset(keep(allocate_block(size)), 1, size);
}

static void free_every_fourth(void **blocks, size_t count, size_t first)
{
    for (size_t index = first; index < count; index += 4) {
        free_block(blocks[index]);
        blocks[index] = NULL;
    }
}

/* What one thread frees for another goes to lists and caches of its own. */
static void *free_and_stay(void *is_busy)
{
    static void *recent[1000];
    uint64_t chance = 1;

    free_every_fourth(records, RECORDS, 1);
    free_every_fourth(buffers, BUFFERS, 1);
    pthread_barrier_wait(&all_freed);
    while (is_busy) {
        void **slot = &recent[chance_below(&chance, LENGTH(recent))];

        free_block(*slot);
        *slot = allocate(1 + chance_below(&chance, 1 << chance_below(&chance, 18)));
    }
    pause();
    return NULL;
}

static NOINLINE void lose_blocks(void)
{
    REPEAT(LEAKS)
    allocate(LOST_SIZE);
}

/* Spoils some of the words that are neither 0 nor a block's filling, which leaves the allocator's own. */
static void scribble_page(uint64_t *words, uint64_t *chance)
{
    for (size_t index = 0; index < PAGE / sizeof *words; index++) {
        if (!words[index] || words[index] == UINT64_MAX / UINT8_MAX || chance_below(chance, 50))
            continue;
        uint64_t spoiled[] = {words[index] ^ 1ULL << chance_below(chance, 64), (uintptr_t)&words[index], UINT64_MAX,
                              words[chance_below(chance, PAGE / sizeof *words)], chance_below(chance, 1000)};
        words[index] = spoiled[chance_below(chance, LENGTH(spoiled))];
    }
}

/* Nothing but system calls is safe after this. It spares the small mappings, which have the thread's own data. */
static void scribble(uint64_t chance)
{
    static uintptr_t ranges[1000][2];
    size_t count = 0;
    char line[1000];
    FILE *maps = fopen("/proc/self/maps", "r");

    while (count < LENGTH(ranges) && fgets(line, sizeof line, maps)) {
        char *end = NULL;

        ranges[count][0] = strtoul(line, &end, 16);
        ranges[count][1] = strtoul(end + 1, NULL, 16);
        count += strstr(line, " rw-p ") && !strstr(line, "[stack]") && ranges[count][1] - ranges[count][0] > 1 << 20;
    }
    for (size_t range = 0; range < count; range++) {
        for (uintptr_t page = ranges[range][0]; page < ranges[range][1]; page += PAGE) {
            unsigned char state = 0;
            bool is_own = page - (uintptr_t)pthread_self() + (1 << 16) < 2 << 16;

            if (!is_own && mincore((void *)page, PAGE, &state) == 0 && state & 1)
                scribble_page((uint64_t *)page, &chance);
        }
    }
}

int main(int count, char **arguments)
{
    CHECK(count >= 4);
    void *library = open_plugin(*arguments[1] ? arguments[1] : NULL);
    const char *mode = count > 4 ? arguments[4] : "";

    allocate_block = (void *(*)(size_t))dlsym(library, arguments[2]);
    free_block = (void (*)(void *))dlsym(library, arguments[3]);
    CHECK(allocate_block && free_block);
    lose_blocks();
    for (size_t index = 0; index < RECORDS; index++)
        records[index] = allocate(RECORD_SIZE);
    for (size_t index = 0; index < BUFFERS; index++)
        buffers[index] = allocate(BUFFER_SIZE);
    huge_buffer = memset(allocate_block(HUGE_SIZE), 1, BUFFER_SIZE);

    pthread_barrier_init(&all_freed, NULL, 2);
    start_thread(free_and_stay, is(mode, "busy") ? &all_freed : NULL, 1 << 18);
    pthread_barrier_wait(&all_freed);
    free_every_fourth(records, RECORDS, 2);
    free_every_fourth(buffers, BUFFERS, 2);
    if (is(mode, "scribble"))
        scribble(strtoul(arguments[5], NULL, 10));
    wait_for_test();
    _exit(0);
}
