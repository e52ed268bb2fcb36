#include "tracer/patch/code_page.h"

#include <string.h>

#include "tracer/cpu.h"
#include "wire/region.h"

enum { MAX_PAGES = 64, LOWEST_ADDRESS = 1 << 16, PROBE_STEP = 1 << 21 };

static struct {
    uintptr_t start;
    size_t used;
} pages[MAX_PAGES];
static size_t page_count;

static bool is_near(uintptr_t one, uintptr_t other)
{
    return address_distance(one, other) <= CPU_TRAMPOLINE_REACH;
}

/* Old kernels take the address only as a hint, and with 0 the kernel chooses, so the result has to be checked. */
static uintptr_t try_to_map(uintptr_t address, uintptr_t near)
{
    void *page = system_map_file((void *)address, SMALLEST_PAGE, PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);

    if (!page || is_near((uintptr_t)page, near))
        return (uintptr_t)page;
    system_unmap(page, SMALLEST_PAGE);
    return 0;
}

/* Addresses below `near` are tried first, because the program's heap grows into the room above it. */
static uintptr_t map_near(uintptr_t near)
{
    uintptr_t base = near & ~(uintptr_t)(SMALLEST_PAGE - 1);
    uintptr_t page = try_to_map(0, near);

    for (uintptr_t distance = PROBE_STEP; !page && distance < CPU_TRAMPOLINE_REACH && distance + LOWEST_ADDRESS <= base;
         distance += PROBE_STEP)
        page = try_to_map(base - distance, near);
    for (uintptr_t distance = PROBE_STEP; !page && distance < CPU_TRAMPOLINE_REACH; distance += PROBE_STEP)
        page = try_to_map(base + distance, near);
    return page;
}

uint8_t *code_page_take_slot(uintptr_t near)
{
    size_t index = 0;

    while (index < page_count && (pages[index].used == SMALLEST_PAGE || !is_near(pages[index].start, near)))
        index++;
    if (index == page_count) {
        uintptr_t start = page_count < MAX_PAGES ? map_near(near) : 0;

        if (!start)
            return NULL;
        pages[index].start = start;
        page_count++;
    }
    pages[index].used += CODE_SLOT_SIZE;
    return (uint8_t *)(pages[index].start + pages[index].used - CODE_SLOT_SIZE);
}

bool code_write_is_atomic(uintptr_t address, size_t size)
{
    return size <= sizeof(uint64_t) && address % WIRE_CACHE_LINE + size <= WIRE_CACHE_LINE;
}

bool code_write(uintptr_t address, const void *bytes, size_t size)
{
    uintptr_t start = address & ~(uintptr_t)(SMALLEST_PAGE - 1);
    size_t span = address + size - start;

    if (system_call(SYS_mprotect, start, span, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    if (code_write_is_atomic(address, size)) {
        uintptr_t line_end = (address | (WIRE_CACHE_LINE - 1)) + 1;
        uintptr_t window = address + sizeof(uint64_t) <= line_end ? address : line_end - sizeof(uint64_t);
        uint64_t word = 0;

        memcpy(&word, (const void *)window, sizeof word);
        memcpy((char *)&word + (address - window), bytes, size);
        cpu_store_code(window, word);
    } else {
        memcpy((void *)address, bytes, size);
    }
    system_call(SYS_mprotect, start, span, PROT_READ | PROT_EXEC);
    return true;
}
