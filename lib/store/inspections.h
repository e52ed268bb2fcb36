/* What the daemon found by looking into a process: its leak scan, and samples of its resident memory. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"
#include "store/tables/resident.h"

/* The first four are Memcheck's. Only they are stored. */
enum verdict {
    VERDICT_LOST,
    VERDICT_INDIRECT,
    VERDICT_POSSIBLE,
    VERDICT_REACHABLE,
    VERDICT_GROWING,
    VERDICT_UNSCANNED,
    VERDICTS
};

extern const char *const verdict_names[VERDICTS];

/* Blocks are numbered from 1, and each comes after the one that holds it. */
enum { SCAN_VERDICTS, SCAN_HOLDERS, SCAN_COUNTER_SETS, SCAN_SIZES, SCAN_TIMES, SCAN_COLUMNS };

struct scanned_block {
    uint64_t size;
    int64_t allocated_ms;
    uint32_t counter_set;
    uint32_t holder; /* the number of a block or a root; 0 if nothing holds it */
    uint8_t verdict;
    bool held_by_root;
};

enum root_kind {
    ROOT_GLOBAL,
    ROOT_STACK,
    ROOT_REGISTERS,
    ROOT_TLS,
    ROOT_MAPPING,
    ROOT_EARLIER,
    ROOT_ANONYMOUS,
    ROOT_POOL,
    ROOT_KERNEL,
    ROOT_KINDS
};

extern const char *const root_names[ROOT_KINDS];

/* Roots are numbered from 1. What does not apply is 0. */
struct root_row {
    enum root_kind kind;
    uint32_t binary_id;
    uint32_t address_id; /* only the globals that hold most have one */
    int32_t tid;
    uint32_t stack_id; /* of the call that mapped it */
    uint64_t start;
};

/* The warning for a scan that has failed begins with this. */
#define SCAN_FAILURE "its memory could not be scanned for lost blocks: "

/* Only a process's latest scan is kept. */
struct scan_row {
    uint32_t process_id;
    int64_t ms;
    bool at_exit;
    int64_t held_ms;
    int64_t took_ms;
};

void batch_put_scan(struct batch *batch, const struct scan_row *scan);
/* These follow the scan's row. Pages are numbered from 0. */
void batch_put_root(struct batch *batch, uint32_t process_id, uint32_t number, const struct root_row *root);
void batch_put_scan_page(struct batch *batch, uint32_t process_id, size_t page, const struct scanned_block *blocks,
                         size_t count);

/* All zeros is empty. Holders are checked, but not counter sets, nor the ids in roots. */
struct scan {
    bool exists;
    struct scan_row row;
    VECTOR(struct scanned_block) blocks;
    VECTOR(struct root_row) roots;
};

bool scan_load(struct scan *scan, struct recording *recording, const struct process *process, struct error *error);
void scan_deinit(struct scan *scan);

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
    uint64_t glibc_arenas;  /* 0 under another allocator */
    uint64_t parts[MEMORY_PARTS];
};

struct unexplained_row {
    int64_t ms;
    uint64_t start;
    uint64_t end;
    uint64_t bytes;
};

/* Blocks of one stack, and the free but resident memory next to them. */
struct pin_row {
    int64_t ms;
    uint32_t stack_id;
    uint64_t blocks;
    uint64_t bytes;
};

/* jemalloc's own account of itself. */
enum { JEMALLOC_ALLOCATED, JEMALLOC_ACTIVE, JEMALLOC_METADATA, JEMALLOC_RESIDENT, JEMALLOC_RETAINED, JEMALLOC_FIGURES };

struct jemalloc_row {
    int64_t ms;
    uint64_t bytes[JEMALLOC_FIGURES];
};

void batch_put_jemalloc(struct batch *batch, uint32_t process_id, const struct jemalloc_row *row);
void batch_put_memory(struct batch *batch, const struct memory_row *memory);
void batch_put_unexplained(struct batch *batch, uint32_t process_id, const struct unexplained_row *range);
/* Those of one time belong together. */
void batch_put_pins(struct batch *batch, uint32_t process_id, const struct pin_row *pins, size_t count);

/* All zeros is empty. Each is in the order of time. */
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

/* In the order of time. A row's heap is the very text of the process's. */
struct timeline {
    struct timeline_row *items;
    size_t count;
    size_t capacity;
};

bool timeline_load(struct timeline *timeline, struct recording *recording, const struct process *process,
                   struct error *error);

static inline void timeline_deinit(struct timeline *timeline)
{
    VECTOR_FREE(timeline);
}
