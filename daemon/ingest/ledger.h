/* The accounts of one process: its live blocks, counters, peaks, timeline and events. Calls come in the order in which
 * things happened. */
#pragma once

#include "daemon/ingest/block_notes.h"
#include "daemon/ingest/gauge.h"
#include "daemon/ingest/mappings.h"
#include "daemon/ingest/weight.h"
#include "store/batch.h"
#include "wire/patch.h"
#include "wire/records.h"

/* A mapping behind an allocator has no tally. This plus the allocator's heap stands in its place. */
#define BACKING_TALLY (UINT32_MAX - UINT8_MAX)

/* A smaller block is taken to be resident. */
enum { MAYBE_ABSENT_SIZE = 1 << 14 };

/* Who allocates. By value, its bytes would be stored singly and loaded as a word, which stalls the processor. */
struct origin {
    uint32_t stack_id;
    uint32_t thread;
    uint8_t heap;
    uint8_t taker;  /* see union wire_header */
    uint8_t detail; /* likewise */
};

struct heap_state {
    struct live_set blocks;    /* the heap mmap has none here */
    struct map large_blocks;   /* the addresses of those from MAYBE_ABSENT_SIZE up */
    struct block_index *index; /* NULL unless a range of its blocks was freed of late */
    struct block_notes *notes; /* NULL until a block needs one */
    uint64_t pooled_bytes;     /* the live bytes that pools took */
    enum wire_heap_kind kind;
    uint64_t unseen_frees; /* blocks whose address was handed out again with no free recorded */
    uint64_t recent_peak;  /* since the timeline's last point */
    bool takes_from_malloc;
    bool changed;    /* likewise */
    bool is_doubted; /* its blocks may come and go unseen, so none is called lost and no free is called wrong */
};

struct ledger {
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

    VECTOR(struct tally *) tally_pages; /* the first starts small, and moves as it grows */
    VECTOR(uint8_t) marks;              /* see gauge.h */
    uint32_t tally_count;
    struct map tally_numbers;
    struct map party_numbers;

    struct gauge gauge;

    struct chunk_writer chunk;
    uint64_t chunk_events; /* at which one is full */
    int64_t next_point_ms;
    struct batch history; /* chunks and timeline points, which may go to the file ahead of the counters */
};

void ledger_init(struct ledger *ledger, uint32_t process_id, int64_t ms);
void ledger_deinit(struct ledger *ledger);

/* Time never goes back: an earlier `ms` is ignored. */
void ledger_advance(struct ledger *ledger, int64_t ms);

/* Fails if there are too many. */
bool ledger_add_heap(struct ledger *ledger, const char *name, enum wire_heap_kind kind);
/* The blocks of every heap, or of one pool, are a sample from now on. Both fail if that makes no sense. */
bool ledger_sample_all(struct ledger *ledger, uint64_t sample_bytes);
bool ledger_sample_heap(struct ledger *ledger, uint64_t heap, uint64_t sample_bytes);
/* Sets `is_doubted` for the heap of this name, now or when it is added. */
void ledger_doubt_heap(struct ledger *ledger, const char *name);
void ledger_set_reserved(struct ledger *ledger, uint8_t heap, uint64_t bytes);

/* Returns the number of the tally that an allocation belongs to, which may be a new one. */
uint32_t ledger_find_tally(struct ledger *ledger, const struct origin *origin, uint64_t size, bool of_file);
void ledger_allocate(struct ledger *ledger, const struct origin *origin, uint64_t address, uint64_t size,
                     uint32_t tally);
/* For a block of WIRE_SIZE_OF_BACKING. Returns the number of its tally. */
uint32_t ledger_allocate_backing(struct ledger *ledger, const struct origin *origin, uint64_t address);
/* `block` is what live_set_slot found in the origin's heap, and may be a free entry. */
void ledger_free(struct ledger *ledger, const struct origin *origin, struct live_block *block);
/* Frees the heap's blocks that start in the range, which their allocator has released all at once. */
void ledger_free_range(struct ledger *ledger, uint8_t heap, uint64_t address, uint64_t size);
void ledger_map(struct ledger *ledger, const struct origin *origin, uint64_t address, uint64_t size, bool of_file);

void ledger_add_time(struct ledger *ledger, uint32_t tally, uint64_t nanoseconds);

/* A release that may yet fail. Its horizon keeps its outcome from touching a block that has since taken the address. */
struct release {
    uint64_t horizon;
    bool known;
};

struct release ledger_begin_release(struct ledger *ledger, uint8_t heap, uint64_t address);
void ledger_finish_release(struct ledger *ledger, struct release release, uint8_t heap, uint64_t address,
                           bool released);
/* Returns whether a file was mapped there. */
bool ledger_unmap(struct ledger *ledger, struct release release, uint8_t taker, uint64_t address, uint64_t size);

struct block_notes *ledger_notes(struct ledger *ledger, uint8_t heap);
/* The release of all the blocks in an arena; see block_notes.h. */
void ledger_begin_arena_release(struct ledger *ledger, uint8_t heap, uint32_t arena);
void ledger_finish_arena_release(struct ledger *ledger, uint8_t heap, uint32_t arena, bool released);

static inline struct tally *ledger_tally(const struct ledger *ledger, uint32_t number)
{
    return &ledger->tally_pages.items[number / TALLIES_PER_PAGE][number % TALLIES_PER_PAGE];
}

/* How many blocks it stands for. */
static inline uint64_t ledger_weight(const struct ledger *ledger, const struct live_block *block)
{
    if (__builtin_expect(!block->is_sample, 1))
        return 1;
    const struct heap_row *heap = &ledger->heaps[ledger_tally(ledger, block->tally)->key.heap];
    return weight_of_sample(block->size, block->number, heap->sample_bytes);
}

static inline const struct heap_state *ledger_heap_of(const struct ledger *ledger, const struct live_block *block)
{
    return &ledger->states[ledger_tally(ledger, block->tally)->key.heap];
}

/* How much of a block the program may be using: more than it asked for, if its allocator has told it so. */
static inline uint64_t ledger_usable_size(const struct ledger *ledger, const struct live_block *block)
{
    const struct block_notes *notes = ledger->has_notes ? ledger_heap_of(ledger, block)->notes : NULL;

    return block->size + (notes ? block_notes_slack(notes, block->address) : 0);
}

/* On the attribute, see map_prefetch. */
static inline __attribute__((always_inline)) void ledger_prefetch_tally(const struct ledger *ledger, uint32_t number)
{
    const struct tally *tally = ledger_tally(ledger, number);

    __builtin_prefetch(tally);
    __builtin_prefetch((const char *)(tally + 1) - 1);
}

/* A tally's key in one word: its stack, party, function and size class. A party is a thread's number if it plainly
 * calls malloc, and otherwise stands for the rest of the key. Numbers beyond 21 bits share counters with earlier ones.
 */
enum { KEY_STACK_SHIFT = 32, KEY_FUNCTION_SHIFT = 8, KEY_IS_SPECIAL = 1 << 7 };
enum { KEY_PARTY_SHIFT = KEY_FUNCTION_SHIFT + FUNCTION_BITS };

static inline enum allocation_function ledger_function_of(const struct origin *origin)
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

static inline uint64_t ledger_pack_key(const struct origin *origin, uint32_t party, uint64_t size)
{
    return (uint64_t)origin->stack_id << KEY_STACK_SHIFT | party << KEY_PARTY_SHIFT |
           ledger_function_of(origin) << KEY_FUNCTION_SHIFT | size_class_of(size);
}

/* Adds the history and all counters that changed since the last call. Returns how many events they cover. */
uint64_t ledger_save(struct ledger *ledger, struct batch *batch);
