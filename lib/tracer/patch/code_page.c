#include "tracer/patch/code_page.h"

#include <string.h>

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

enum {
    PAGE = 4096,
    CACHE_LINE = 64,
    MAX_PAGES = 64,
    LOWEST_ADDRESS = 1 << 16,
    PROBE_STEP = 1 << 21,
    /* Half of what a jump spans, which leaves the other half for what the moved instructions refer to. */
    REACH = 1 << 30,
};

static struct {
    uintptr_t start;
    size_t used;
} pages[MAX_PAGES];
static size_t page_count;

static bool is_near(uintptr_t one, uintptr_t other)
{
    return (one > other ? one - other : other - one) <= REACH;
}

/* Old kernels, and a NULL address, make it only a hint. */
static uintptr_t try_to_map(uintptr_t address, uintptr_t near)
{
    void *page = system_map_file((void *)address, PAGE, PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);

    if (!page || is_near((uintptr_t)page, near))
        return (uintptr_t)page;
    system_unmap(page, PAGE);
    return 0;
}

/* Below first: above a program lies the room that its heap grows into. */
static uintptr_t map_near(uintptr_t near)
{
    uintptr_t base = near & ~(uintptr_t)(PAGE - 1);
    uintptr_t page = try_to_map(0, near);

    for (uintptr_t distance = PROBE_STEP; !page && distance < REACH && distance + LOWEST_ADDRESS <= base;
         distance += PROBE_STEP)
        page = try_to_map(base - distance, near);
    for (uintptr_t distance = PROBE_STEP; !page && distance < REACH; distance += PROBE_STEP)
        page = try_to_map(base + distance, near);
    return page;
}

uint8_t *code_page_take_slot(uintptr_t near)
{
    size_t index = 0;

    while (index < page_count && (pages[index].used == PAGE || !is_near(pages[index].start, near)))
        index++;
    if (index == page_count) {
        if (page_count == MAX_PAGES || !(pages[index].start = map_near(near)))
            return NULL;
        page_count++;
    }
    pages[index].used += CODE_SLOT_SIZE;
    return (uint8_t *)(pages[index].start + pages[index].used - CODE_SLOT_SIZE);
}

bool code_write_is_atomic(uintptr_t address, size_t size)
{
    return size <= sizeof(uint64_t) && address % CACHE_LINE + size <= CACHE_LINE;
}

bool code_write(uintptr_t address, const void *bytes, size_t size)
{
    uintptr_t start = address & ~(uintptr_t)(PAGE - 1);
    size_t span = address + size - start;

    if (system_call(SYS_mprotect, start, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    if (code_write_is_atomic(address, size)) {
        uintptr_t line_end = (address | (CACHE_LINE - 1)) + 1;
        uintptr_t window = address + sizeof(uint64_t) <= line_end ? address : line_end - sizeof(uint64_t);
        uint64_t word = 0;

        memcpy(&word, (const void *)window, sizeof word);
        memcpy((char *)&word + (address - window), bytes, size);
        __asm__ volatile("mov %0, (%1)" : : "r"(word), "r"(window) : "memory");
    } else {
        memcpy((void *)address, bytes, size);
    }
    system_call(SYS_mprotect, start, span, PROT_READ | PROT_EXEC);
    return true;
}
