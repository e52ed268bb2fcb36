/* The second stage of the pipeline. The accounts of one process image are its live blocks, counters, peaks, timeline
 * and events. Calls come in the order in which things happened, and what has changed goes out as a batch of rows. */
#pragma once

#include <math.h>

#include "daemon/accounts/block_notes.h"
#include "daemon/accounts/collections.h"
#include "daemon/accounts/counter_table.h"
#include "daemon/accounts/failures.h"
#include "daemon/accounts/mappings.h"
#include "daemon/accounts/usage_sampler.h"
#include "store/batch.h"
#include "wire/patch.h"
#include "wire/records.h"

/* A mapping that an allocator made for its own blocks has no counter set. It has this plus that allocator's heap. */
#define BACKING_COUNTER_SET (UINT32_MAX - UINT8_MAX)

/* A block of this size may have pages that were never touched. A smaller one is taken to be resident. */
enum { MAYBE_ABSENT_SIZE = 1 << 14 };

/* What the daemon keeps for a heap besides its row. */
struct heap_state {
    struct live_set blocks;    /* empty for a heap that holds ranges, which are in `mappings` */
    struct map large_blocks;   /* the addresses of the blocks from MAYBE_ABSENT_SIZE up, as a set */
    struct block_index *index; /* NULL unless a range of its blocks was freed of late */
    struct block_notes *notes; /* NULL until a block needs one */
    uint64_t pooled_bytes;     /* the live bytes that pools took from it */
    enum wire_heap_kind kind;
    uint64_t unseen_frees; /* blocks whose address was handed out again with no free recorded */
    uint64_t recent_peak;  /* since the timeline's last point */
    bool changed;          /* since the timeline's last point */
    bool is_doubted;       /* its blocks may come and go unseen, so none is called lost and no free is called wrong */
};

/* Whether it takes its memory from the kernel, as malloc does. A pool takes blocks of other heaps. */
static inline bool heap_state_is_allocator(const struct heap_state *state)
{
    return state->kind == WIRE_KIND_MALLOC || state->kind == WIRE_KIND_ALLOCATOR;
}

struct accounts {
    uint32_t process_id;
    int64_t started_ms;
    int64_t ms;
    uint32_t thread;       /* the one whose record is being handled */
    uint64_t sample_bytes; /* see struct process_row */
    size_t heap_count;
    struct heap_row *heaps; /* by number; this and `states` move when a heap is added */
    struct heap_state *states;
    VECTOR(char *) doubted_names; /* see accounts_doubt_heap */
    bool has_notes;               /* some heap has notes */
    struct mappings mappings;     /* those of the heap mmap, and those that allocators made for their own blocks */
    struct counter_table counters;
    struct usage_sampler usage_sampler;
    struct failures failures;
    struct collections collections;

    struct chunk_writer chunk;
    uint64_t chunk_events; /* how many events fill a chunk */
    int64_t next_point_ms; /* of the timeline */
    struct batch history;  /* chunks and timeline points, which may go to the file ahead of the counters */

    /* For any number: a heap has it, and does not hold ranges. Every allocation and free is checked against this. */
    bool is_heap_of_blocks[UINT8_MAX + 1];
};

void accounts_init(struct accounts *accounts, uint32_t process_id, int64_t ms);
void accounts_deinit(struct accounts *accounts);

/* Time never goes back: an earlier `ms` is ignored. */
void accounts_advance(struct accounts *accounts, int64_t ms);

/* Fails if there are too many heaps. */
bool accounts_add_heap(struct accounts *accounts, const char *name, enum wire_heap_kind kind);
/* From now on, the blocks of every heap, or of one pool, are only a sample. Both fail for an impossible interval. */
bool accounts_sample_all(struct accounts *accounts, uint64_t sample_bytes);
bool accounts_sample_heap(struct accounts *accounts, uint64_t heap, uint64_t sample_bytes);
/* Sets `is_doubted` for the heap of this name, now or when it is added. */
void accounts_doubt_heap(struct accounts *accounts, const char *name);
void accounts_set_reserved(struct accounts *accounts, uint8_t heap, uint64_t bytes);

/* `counter_set` is what counter_table_find gave. */
void accounts_allocate(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                       uint32_t counter_set);
/* For a block that is as large as the mapping which its pool made for it. Returns the number of its counter set. */
uint32_t accounts_allocate_backing(struct accounts *accounts, const struct origin *origin, uint64_t address);
/* `block` is what live_set_slot found in the origin's heap, which is an empty slot if no block has the address. */
void accounts_free(struct accounts *accounts, const struct origin *origin, struct live_block *block);
/* Frees the heap's blocks that start in the range, which their allocator has released all at once. */
void accounts_free_range(struct accounts *accounts, uint8_t heap, uint64_t address, uint64_t size);
void accounts_map(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                  bool of_file);

void accounts_add_time(struct accounts *accounts, uint32_t counter_set, uint64_t nanoseconds);

/* A realloc or munmap that has begun, and may yet fail. Another thread may get the address before the outcome is
 * recorded, so the outcome applies only to a block that existed at the start. */
struct release {
    uint64_t earlier_blocks; /* how many blocks, or mappings, there had been by then */
    bool is_known;           /* a block had the address */
};

struct release accounts_begin_release(struct accounts *accounts, uint8_t heap, uint64_t address);
void accounts_finish_release(struct accounts *accounts, struct release release, uint8_t heap, uint64_t address,
                             bool released);
/* Returns whether a file was mapped there. */
bool accounts_unmap(struct accounts *accounts, struct release release, uint8_t backed_heap, uint64_t address,
                    uint64_t size);

/* Creates the heap's notes if it has none. */
struct block_notes *accounts_notes(struct accounts *accounts, uint8_t heap);
/* The release of all the blocks in an arena; see block_notes.h. */
void accounts_begin_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena);
void accounts_finish_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena, bool released);

static inline struct counter_set *accounts_counter_set(const struct accounts *accounts, uint32_t number)
{
    return counter_table_get(&accounts->counters, number);
}

/* Who allocated a block, and in which heap. */
static inline const struct counter_set_key *accounts_key(const struct accounts *accounts,
                                                         const struct live_block *block)
{
    return &accounts_counter_set(accounts, block->counter_set)->key;
}

/* Under --sample, how many blocks of its size a recorded block stands for: the inverse of its chance of being sampled.
 * That is rounded up or down at random, so that the mean is right. The random number is a hash of the block's number,
 * so that its free gets the same weight. */
static inline uint64_t weight_of_sample(uint64_t size, uint64_t number, uint64_t sample_bytes)
{
    double chance = -expm1(-(double)(size ? size : 1) / (double)sample_bytes);
    double rounding = ldexp((double)((number + 1) * 0x9e3779b97f4a7c15 >> 32), -32);

    return (uint64_t)(1 / chance + rounding);
}

/* How many blocks a block stands for, which is 1 unless it is a sample. */
static inline uint64_t accounts_weight(const struct accounts *accounts, const struct live_block *block)
{
    if (LIKELY(!block->is_sample))
        return 1;
    const struct heap_row *heap = &accounts->heaps[accounts_key(accounts, block)->heap];
    return weight_of_sample(block->size, block->number, heap->sample_bytes);
}

/* Adds the history and all counters that changed since the last call. Returns how many events they cover. */
uint64_t accounts_save(struct accounts *accounts, struct batch *batch);
