#include "daemon/inspect/memory_window.h"

#include <sys/uio.h>

enum { WORD = sizeof(uint64_t) };

static bool may_hold_pointers(const struct memory_window *window, uint64_t address)
{
    const struct area *area = window->area;
    uint8_t state = page_states_get(&area->states, (address - area->start) / window->areas->page_size);

    if (state & PAGE_OF_FILE)
        return area->kind == AREA_SHARED || area->kind <= AREA_POOL;
    return window->skips_inherited_pages ? state & (PAGE_EXCLUSIVE | PAGE_SWAPPED) : state;
}

/* A read stops short at a guard page. Only /proc/PID/mem can read a page that the program has protected. */
static void fill(struct memory_window *window, uint64_t page)
{
    const struct areas *areas = window->areas;
    uint64_t end = page;

    while (end < MIN(window->area->end, page + MEMORY_WINDOW_SIZE) && may_hold_pointers(window, end))
        end += areas->page_size;
    ssize_t size = process_vm_readv(areas->view, &(struct iovec){window->words, end - page}, 1,
                                    &(struct iovec){(void *)page, end - page}, 1, 0);
    if (size <= 0)
        size = pread(areas->memory, window->words, end - page, (off_t)page);
    window->start = page;
    window->end = page + (uint64_t)MAX(size, 0);
    dead_frames_clear(window->dead_frames, window->inspected, window->graph, window->words, window->start, window->end);
}

uint64_t memory_window_move(struct memory_window *window, uint64_t address, uint64_t end)
{
    const struct area *area = window->area;
    uint64_t page_size = window->areas->page_size;

    while (area->states.count && address + WORD <= end) {
        uint64_t page = address & ~(page_size - 1);

        if (may_hold_pointers(window, page)) {
            fill(window, page);
            if (address < window->end)
                return address;
        }
        address = area->start + page_states_skip(&area->states, (page - area->start) / page_size) * page_size;
    }
    return end;
}

uint64_t memory_window_peek(void *context, uint64_t address)
{
    struct memory_window *window = context;
    uint64_t start = address - address % MEMORY_ASIDE_SIZE;

    if (address >= window->start && address < window->end)
        return window->words[(address - window->start) / WORD];
    if (start != window->aside_start &&
        pread(window->areas->memory, window->aside, MEMORY_ASIDE_SIZE, (off_t)start) != MEMORY_ASIDE_SIZE)
        memset(window->aside, 0, MEMORY_ASIDE_SIZE);
    window->aside_start = start;
    return window->aside[(address - start) / WORD];
}
