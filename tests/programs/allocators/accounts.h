/* A program's own account of the blocks that it keeps, which a test compares with the recording. */
#pragma once

#include "../scenario.h"

enum { MOST_KEPT = 256, SPARE_SIZE = 40 };

/* Keeps the block to the end, and prints the line that allocated it with the size that it should be recorded with. */
#define KEPT(size, call) note_kept(__LINE__, size, (void *)(call))

static void *volatile kept_blocks[MOST_KEPT];

static NOINLINE void *note_kept(int line, size_t size, void *block)
{
    static size_t count;

    CHECK(block && count < LENGTH(kept_blocks));
    kept_blocks[count++] = block;
    printf("%d %zu\n", line, size);
    return block;
}

/* Makes `count` blocks whose only pointers are the words from `place` on. */
#define HOLD(place, count) REPEAT(count)((void **)(place))[repetition] = malloc(1000)
