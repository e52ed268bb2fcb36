#include "scan/memory_reader.h"

#include <sys/uio.h>

/* A page that still equals its file holds no pointers, unless the file is shared memory or lies behind a heap. */
static bool may_hold_pointers(const struct memory_reader *reader, uint64_t address)
{
    const struct memory_area *area = reader->area;
    uint8_t state = page_states_get(&area->states, (address - area->start) / reader->space->page_size);

    if (state & PAGE_OF_FILE)
        return area->kind == AREA_SHARED || area->kind == AREA_TRACER || area_is_of_heap(area);
    return reader->skips_inherited_pages ? state & (PAGE_EXCLUSIVE | PAGE_SWAPPED) : state;
}

/* A read stops short at a guard page. Only /proc/PID/mem can read a page that the program has protected. */
static void fill_buffer(struct memory_reader *reader, uint64_t page)
{
    const struct address_space *space = reader->space;
    uint64_t end = page;

    while (end < MIN(reader->area->end, page + READER_BUFFER_SIZE) && may_hold_pointers(reader, end))
        end += space->page_size;
    ssize_t size = process_vm_readv(space->living_tid, &(struct iovec){reader->buffer, end - page}, 1,
                                    &(struct iovec){(void *)page, end - page}, 1, 0);
    if (size <= 0)
        size = pread(space->memory, reader->buffer, end - page, (off_t)page);
    reader->start = page;
    reader->end = page + (uint64_t)MAX(size, 0);
    dead_frames_clear(reader->dead_frames, reader->buffer, reader->start, reader->end);
}

uint64_t memory_reader_seek(struct memory_reader *reader, uint64_t address, uint64_t end)
{
    const struct memory_area *area = reader->area;
    uint64_t page_size = reader->space->page_size;

    while (area->states.count && address + WORD <= end) {
        uint64_t page = address & ~(page_size - 1);

        if (may_hold_pointers(reader, page)) {
            fill_buffer(reader, page);
            if (address < reader->end)
                return address;
        }
        address = area->start + page_states_skip(&area->states, (page - area->start) / page_size) * page_size;
    }
    return end;
}

uint64_t memory_reader_peek(void *context, uint64_t address)
{
    struct memory_reader *reader = context;
    uint64_t start = address - address % READER_PEEK_SIZE;

    if (address >= reader->start && address < reader->end)
        return reader->buffer[(address - reader->start) / WORD];
    if (start != reader->peek_start &&
        pread(reader->space->memory, reader->peek_buffer, READER_PEEK_SIZE, (off_t)start) != READER_PEEK_SIZE)
        memset(reader->peek_buffer, 0, READER_PEEK_SIZE);
    reader->peek_start = start;
    return reader->peek_buffer[(address - start) / WORD];
}
