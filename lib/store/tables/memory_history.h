/* A process's memory over time: samples of what is resident and what that consists of, and of each heap's totals. */
#pragma once

#include "store/tables/resident.h"

/* The parts of resident memory, which add up to all of it. */
enum memory_part {
    PART_HEAP_LIVE,
    PART_ALLOCATOR_FREE,
    PART_POOL_FREE,
    PART_MMAP,
    PART_FILE,
    PART_SHARED,
    PART_STACKS,
    PART_DATA,
    PART_EARLIER,
    PART_COPY_ON_WRITE,
    PART_MEMTRACK,
    PART_UNEXPLAINED,
    MEMORY_PARTS,
};

extern const char *const memory_part_names[MEMORY_PARTS];

struct memory_row {
    uint32_t process_id;
    int64_t ms;
    uint64_t rss;
    uint64_t pss;
    uint64_t mmap_reserved; /* the size of the anonymous mappings of which PART_MMAP is resident */
    uint64_t glibc_arenas;  /* how many arenas glibc's malloc has; 0 under another allocator */
    uint64_t parts[MEMORY_PARTS];
};

/* A range of addresses that has `bytes` of PART_UNEXPLAINED. */
struct unexplained_row {
    int64_t ms;
    uint64_t start;
    uint64_t end;
    uint64_t bytes;
};

/* The blocks of one stack that keep free memory resident by lying next to it, and the bytes of that memory. */
struct pin_row {
    int64_t ms;
    uint32_t stack_id;
    uint64_t blocks;
    uint64_t bytes;
};

/* The statistics that jemalloc reports about itself. */
enum { JEMALLOC_ALLOCATED, JEMALLOC_ACTIVE, JEMALLOC_METADATA, JEMALLOC_RESIDENT, JEMALLOC_RETAINED, JEMALLOC_FIGURES };

struct jemalloc_row {
    int64_t ms;
    uint64_t bytes[JEMALLOC_FIGURES];
};

void batch_put_jemalloc(struct batch *batch, uint32_t process_id, const struct jemalloc_row *row);
void batch_put_memory(struct batch *batch, const struct memory_row *memory);
void batch_put_unexplained(struct batch *batch, uint32_t process_id, const struct unexplained_row *range);
void batch_put_pins(struct batch *batch, uint32_t process_id, const struct pin_row *pins, size_t count);

/* All zeros is empty. Each list is in the order of time. */
struct memory_history {
    VECTOR(struct memory_row) samples;
    VECTOR(struct unexplained_row) ranges;
    VECTOR(struct pin_row) pins;
    VECTOR(struct jemalloc_row) jemalloc;
    struct resident_table resident;
};

bool memory_history_load(struct memory_history *history, struct recording *recording, const struct process *process,
                         struct error *error);
void memory_history_deinit(struct memory_history *history);

/* In the order of time. A row's `heap` is the same pointer as the name in the process's heap_row. */
struct timeline {
    VECTOR(struct timeline_row);
};

bool timeline_load(struct timeline *timeline, struct recording *recording, const struct process *process,
                   struct error *error);
