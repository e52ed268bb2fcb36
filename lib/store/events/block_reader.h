/* Reads a process's blocks in the order of their allocation, each with what became of it. Memory stays bounded:
 * the events are read once more for every few million blocks, to find their frees. */
#pragma once

#include "store/events/event_reader.h"

struct block {
    uint64_t number;
    struct counter_set_key key;
    uint64_t address;
    uint64_t size;
    uint64_t weight; /* how many blocks it stands for */
    int64_t allocated_ms;
    int64_t freed_ms; /* STORE_UNKNOWN if it is still live */
    /* What is left of a live block; these differ from the above only for a mapping that was partly unmapped. */
    uint64_t live_address;
    uint64_t live_size;
};

struct block_reader;

struct block_reader *block_reader_create(struct recording *recording, const struct process *process,
                                         struct error *error);
enum read_result block_reader_next(struct block_reader *reader, struct block *block, struct error *error);
void block_reader_destroy(struct block_reader *reader);

static inline void cleanup_block_reader(struct block_reader **reader)
{
    block_reader_destroy(*reader);
}
