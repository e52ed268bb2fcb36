#include "scan/glibc_heap.h"

enum { CHUNK_ALIGNMENT = 16, CHUNK_PREVIOUS_IN_USE = 1, CHUNK_IS_MAPPED = 2 };

/* Each range that malloc got from sbrk is a row of chunks up to a page boundary. It ends with the top chunk or, if
 * other code has moved the break since, with a pair of fenceposts, which are chunks with nothing but a header. */
uint64_t glibc_heap_find_foreign(uint64_t chunk, uint64_t end, word_reader *read_word, void *context)
{
    uint64_t page_size = (uint64_t)getpagesize();
    uint64_t first_possible_end = end;

    while (chunk != end && chunk != end - GLIBC_CHUNK_HEADER) {
        uint64_t size = read_word(context, chunk + WORD) & ~(uint64_t)CHUNK_PREVIOUS_IN_USE;

        if (chunk % page_size == 0 && first_possible_end == end)
            first_possible_end = chunk;
        if (!size || size % CHUNK_ALIGNMENT || size > end - chunk)
            return first_possible_end;
        chunk += size;
        if (size == GLIBC_CHUNK_HEADER && chunk % page_size == 0)
            return chunk;
    }
    return end;
}

/* An empty bin has two links that both lead to the bin itself, taken as a chunk. */
static bool is_empty_bin(uint64_t address, word_reader *read_word, void *context)
{
    return read_word(context, address) == address - GLIBC_CHUNK_HEADER &&
           read_word(context, address + WORD) == address - GLIBC_CHUNK_HEADER;
}

/* In an arena, the bins follow the field last_remainder, and the last bin is always empty. */
bool glibc_heap_is_last_remainder(uint64_t address, word_reader *read_word, void *context)
{
    enum { BINS = 127, BIN_SIZE = 2 * WORD };
    uint64_t last_bin = address + WORD + (uint64_t)(BINS - 1) * BIN_SIZE;

    return is_empty_bin(last_bin, read_word, context) && !is_empty_bin(last_bin + BIN_SIZE, read_word, context);
}

bool glibc_heap_is_mapped_alone(uint64_t block, word_reader *read_word, void *context)
{
    return read_word(context, block - WORD) & CHUNK_IS_MAPPED;
}

/* The arena itself lies in its first heap, just after the header. */
bool glibc_heap_read(struct glibc_heap *heap, int memory, uint64_t address)
{
    uint64_t page_size = (uint64_t)getpagesize();
    struct {
        uint64_t arena;
        uint64_t previous_heap;
        uint64_t size;
        uint64_t accessible_size;
    } header;

    if (address % GLIBC_HEAP_LEAST_ALIGNMENT || pread(memory, &header, sizeof header, (off_t)address) != sizeof header)
        return false;
    uint64_t arena_offset = header.arena % GLIBC_HEAP_LEAST_ALIGNMENT;
    *heap = (struct glibc_heap){header.size, header.accessible_size, header.arena - arena_offset == address};
    if (arena_offset < sizeof header || arena_offset >= page_size)
        return false;
    if (header.previous_heap % GLIBC_HEAP_LEAST_ALIGNMENT || heap->is_first != (header.previous_heap == 0))
        return false;
    return header.size && header.size <= header.accessible_size && header.accessible_size % page_size == 0;
}
