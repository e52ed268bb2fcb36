/* The accounts of one process: its live blocks, counters, peaks, timeline and events. Calls come in the order in which
 * things happened. */
#pragma once

#include "daemon/accounts/block_notes.h"
#include "daemon/accounts/collections.h"
#include "daemon/accounts/failures.h"
#include "daemon/accounts/mappings.h"
#include "daemon/accounts/usage_sampler.h"
#include "daemon/accounts/weight.h"
#include "store/batch.h"
#include "wire/patch.h"
#include "wire/records.h"

/* A mapping behind an allocator has no counter set. This plus the allocator's heap stands in its place. */
#define BACKING_COUNTER_SET (UINT32_MAX - UINT8_MAX)

/* A smaller block is taken to be resident. */
enum { MAYBE_ABSENT_SIZE = 1 << 14 };

struct heap_state {
    struct live_set blocks;    /* the heap mmap has none here */
    struct map large_blocks;   /* the addresses of those from MAYBE_ABSENT_SIZE up */
    struct block_index *index; /* NULL unless a range of its blocks was freed of late */
    struct block_notes *notes; /* NULL until a block needs one */
    uint64_t pooled_bytes;     /* the live bytes that pools took */
    enum wire_heap_kind kind;
    uint64_t unseen_frees; /* blocks whose address was handed out again with no free recorded */
    uint64_t recent_peak;  /* since the timeline's last point */
    bool changed;          /* likewise */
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
    struct heap_row *heaps; /* these two move when a heap is added */
    struct heap_state *states;
    VECTOR(char *) doubted_names; /* of heaps that may be yet to come */
    bool has_notes;               /* some heap has */
    struct mappings mappings;     /* those of the heap mmap, and those behind allocators */

    VECTOR(struct counter_set *) counter_set_pages; /* the first starts small, and moves as it grows */
    VECTOR(uint8_t) marks;                          /* see usage_sampler.h */
    uint32_t counter_set_count;
    struct map counter_set_numbers;
    struct map owner_key_numbers;

    struct usage_sampler usage_sampler;
    struct failures failures;
    struct collections collections;

    struct chunk_writer chunk;
    uint64_t chunk_events; /* at which one is full */
    int64_t next_point_ms;
    struct batch history; /* chunks and timeline points, which may go to the file ahead of the counters */
};

void accounts_init(struct accounts *accounts, uint32_t process_id, int64_t ms);
void accounts_deinit(struct accounts *accounts);

/* Time never goes back: an earlier `ms` is ignored. */
void accounts_advance(struct accounts *accounts, int64_t ms);

/* Fails if there are too many. */
bool accounts_add_heap(struct accounts *accounts, const char *name, enum wire_heap_kind kind);
/* The blocks of every heap, or of one pool, are a sample from now on. Both fail if that makes no sense. */
bool accounts_sample_all(struct accounts *accounts, uint64_t sample_bytes);
bool accounts_sample_heap(struct accounts *accounts, uint64_t heap, uint64_t sample_bytes);
/* Sets `is_doubted` for the heap of this name, now or when it is added. */
void accounts_doubt_heap(struct accounts *accounts, const char *name);
void accounts_set_reserved(struct accounts *accounts, uint8_t heap, uint64_t bytes);

/* Returns the number of the counter set that an allocation belongs to, which may be a new one. */
uint32_t accounts_find_counter_set(struct accounts *accounts, const struct origin *origin, uint64_t size, bool of_file);
void accounts_allocate(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                       uint32_t counter_set);
/* For a block of WIRE_SIZE_OF_BACKING. Returns the number of its counter set. */
uint32_t accounts_allocate_backing(struct accounts *accounts, const struct origin *origin, uint64_t address);
/* `block` is what live_set_slot found in the origin's heap, and may be a free entry. */
void accounts_free(struct accounts *accounts, const struct origin *origin, struct live_block *block);
/* Frees the heap's blocks that start in the range, which their allocator has released all at once. */
void accounts_free_range(struct accounts *accounts, uint8_t heap, uint64_t address, uint64_t size);
void accounts_map(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                  bool of_file);

void accounts_add_time(struct accounts *accounts, uint32_t counter_set, uint64_t nanoseconds);

/* A release that may yet fail. Its horizon keeps its outcome from touching a block that has since taken the address. */
struct release {
    uint64_t horizon;
    bool known;
};

struct release accounts_begin_release(struct accounts *accounts, uint8_t heap, uint64_t address);
void accounts_finish_release(struct accounts *accounts, struct release release, uint8_t heap, uint64_t address,
                             bool released);
/* Returns whether a file was mapped there. */
bool accounts_unmap(struct accounts *accounts, struct release release, uint8_t backed_heap, uint64_t address,
                    uint64_t size);

struct block_notes *accounts_notes(struct accounts *accounts, uint8_t heap);
/* The release of all the blocks in an arena; see block_notes.h. */
void accounts_begin_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena);
void accounts_finish_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena, bool released);

static inline struct counter_set *accounts_counter_set(const struct accounts *accounts, uint32_t number)
{
    return &accounts->counter_set_pages.items[number / COUNTER_SETS_PER_PAGE][number % COUNTER_SETS_PER_PAGE];
}

/* How many blocks it stands for. */
static inline uint64_t accounts_weight(const struct accounts *accounts, const struct live_block *block)
{
    if (__builtin_expect(!block->is_sample, 1))
        return 1;
    const struct heap_row *heap = &accounts->heaps[accounts_counter_set(accounts, block->counter_set)->key.heap];
    return weight_of_sample(block->size, block->number, heap->sample_bytes);
}

static inline const struct heap_state *accounts_heap_of(const struct accounts *accounts, const struct live_block *block)
{
    return &accounts->states[accounts_counter_set(accounts, block->counter_set)->key.heap];
}

/* How much of a block the program may be using: more than it asked for, if its allocator has told it so. */
static inline uint64_t accounts_usable_size(const struct accounts *accounts, const struct live_block *block)
{
    const struct block_notes *notes = accounts->has_notes ? accounts_heap_of(accounts, block)->notes : NULL;

    return block->size + (notes ? block_notes_slack(notes, block->address) : 0);
}

/* On the attribute, see map_prefetch. */
static inline __attribute__((always_inline)) void accounts_prefetch_counter_set(const struct accounts *accounts,
                                                                                uint32_t number)
{
    const struct counter_set *counter_set = accounts_counter_set(accounts, number);

    __builtin_prefetch(counter_set);
    __builtin_prefetch((const char *)(counter_set + 1) - 1);
}

/* A counter set's key in one word: its stack, owner key, function and size class. A owner key is a thread's number if
 * it plainly calls malloc, and otherwise stands for the rest of the key. Numbers beyond 21 bits share counters with
 * earlier ones.
 */
enum { KEY_STACK_SHIFT = 32, KEY_FUNCTION_SHIFT = 8, KEY_IS_SPECIAL = 1 << 7 };
enum { KEY_OWNER_KEY_SHIFT = KEY_FUNCTION_SHIFT + FUNCTION_BITS };

static inline enum allocation_function accounts_function_of(const struct origin *origin)
{
    uint8_t form = origin->detail >> WIRE_FORM_SHIFT;

    if (!origin->detail)
        return FUNCTION_MALLOC;
    if (form != WIRE_FORM_MALLOC)
        return form == WIRE_FORM_NEW ? FUNCTION_NEW : FUNCTION_NEW_ARRAY;
    if (origin->detail < WIRE_BY_REALLOC)
        return FUNCTION_ALIGNED;
    return origin->detail == WIRE_BY_REALLOC ? FUNCTION_REALLOC : FUNCTION_CALLOC;
}

static inline uint64_t accounts_pack_key(const struct origin *origin, uint32_t owner_key, uint64_t size)
{
    return (uint64_t)origin->stack_id << KEY_STACK_SHIFT | owner_key << KEY_OWNER_KEY_SHIFT |
           accounts_function_of(origin) << KEY_FUNCTION_SHIFT | size_class_of(size);
}

/* Adds the history and all counters that changed since the last call. Returns how many events they cover. */
uint64_t accounts_save(struct accounts *accounts, struct batch *batch);
