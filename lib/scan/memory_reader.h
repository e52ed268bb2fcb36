/* Reads the memory of a scan's target through a buffer, in the order of addresses. It skips the pages that were never
 * written, and clears the words of dead stack frames. */
#pragma once

#include "scan/dead_frames.h"

enum { READER_BUFFER_SIZE = 1 << 18, READER_PEEK_SIZE = 1 << 10 };

/* Start with the first three fields, and zeros. */
struct memory_reader {
    const struct address_space *space;
    struct dead_frames *dead_frames;
    bool skips_inherited_pages;

    const struct memory_area *area; /* the one that is being read, which the caller sets */
    uint64_t start;                 /* the range that is in the buffer */
    uint64_t end;
    uint64_t buffer[READER_BUFFER_SIZE / WORD];
    uint64_t peek_start; /* a second, small buffer serves single words outside that range */
    uint64_t peek_buffer[READER_PEEK_SIZE / WORD];
};

/* A copy of consecutive words of the target. */
struct word_run {
    uint64_t address;
    const uint64_t *words;
    size_t count;
};

/* Fills the buffer from the area's first page that may hold pointers, at or after that of `address` and below `end`.
 * Returns `address` or the start of that page, whichever is higher, or `end` if there is no such page. */
uint64_t memory_reader_seek(struct memory_reader *reader, uint64_t address, uint64_t end);

/* Moves `run` on to the next words below `end` that may hold pointers, if any. Start it with only an address. */
static inline bool memory_reader_next(struct memory_reader *reader, struct word_run *run, uint64_t end)
{
    uint64_t address = roundup(run->address + run->count * WORD, WORD);

    if (address + WORD <= end && (address < reader->start || address >= reader->end))
        address = memory_reader_seek(reader, address, end);
    if (address + WORD > end)
        return false;
    *run = (struct word_run){address, reader->buffer + (address - reader->start) / WORD,
                             (MIN(end, reader->end) - address) / WORD};
    return run->count;
}

/* A word_reader, for glibc_heap.h. It reads an aligned word anywhere, and leaves the main buffer as it is. */
uint64_t memory_reader_peek(void *context, uint64_t address);
