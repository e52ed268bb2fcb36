/* The accounts of one process: its live blocks, counters, peaks, timeline and events. Calls come in the order in which
 * things happened. */
#pragma once

#include "daemon/ingest/mappings.h"
#include "store/batch.h"

/* Who allocates. */
struct origin {
    uint32_t stack_id;
    uint32_t thread;
};

struct heap_timeline {
    uint64_t peak_bytes; /* since the last point */
    bool changed;
};

struct ledger {
    uint32_t process_id;
    int64_t started_ms;
    int64_t ms;
    struct heap_row heaps[HEAP_COUNT];
    struct live_set blocks;
    struct mappings mappings;
    uint64_t unseen_frees; /* blocks whose address was handed out again with no free recorded */

    VECTOR(struct tally *) tally_pages;
    VECTOR(bool) changed_pages;
    uint32_t tally_count;
    struct map tally_numbers;

    struct chunk_writer chunk;
    struct heap_timeline timelines[HEAP_COUNT];
    int64_t next_point_ms;
    struct batch history; /* chunks and timeline points, which may go to the file ahead of the counters */
};

void ledger_init(struct ledger *ledger, uint32_t process_id, int64_t ms);
void ledger_deinit(struct ledger *ledger);

/* Time never goes back: an earlier `ms` is ignored. */
void ledger_advance(struct ledger *ledger, int64_t ms);

void ledger_allocate(struct ledger *ledger, struct origin origin, uint64_t address, uint64_t size);
void ledger_free(struct ledger *ledger, uint64_t address);
void ledger_map(struct ledger *ledger, struct origin origin, uint64_t address, uint64_t size);

/* A release that may yet fail. Its horizon keeps its outcome from touching a block that has since taken the address. */
struct release {
    uint64_t horizon;
    bool known;
};

struct release ledger_begin_release(struct ledger *ledger, uint64_t address);
void ledger_finish_release(struct ledger *ledger, struct release release, uint64_t address, bool released);
void ledger_unmap(struct ledger *ledger, struct release release, uint64_t address, uint64_t size);

/* Adds the history and all counters that changed since the last call. Returns how many events they cover. */
uint64_t ledger_save(struct ledger *ledger, struct batch *batch);
