#include "daemon/ingest/ledger.h"

#include <sys/param.h>

/* The timeline has a point every 10 ms at first, and thins out to one a second as the process ages. */
enum { FINEST_POINT_MS = 10, COARSEST_POINT_MS = 1000, POINTS_PER_AGE = 1000 };

/* A tally's key in one word. Thread numbers beyond 24 bits share counters with earlier threads. */
enum { KEY_STACK_SHIFT = 32, KEY_THREAD_SHIFT = 8, KEY_HEAP_SHIFT = 7 };

static const char *const heap_names[HEAP_COUNT] = {[HEAP_MALLOC] = "malloc", [HEAP_MMAP] = "mmap"};

void ledger_init(struct ledger *ledger, uint32_t process_id, int64_t ms)
{
    *ledger = (struct ledger){.process_id = process_id, .started_ms = ms, .ms = ms};
    for (uint32_t heap = 0; heap < HEAP_COUNT; heap++)
        ledger->heaps[heap] = (struct heap_row){
            .process_id = process_id, .number = heap, .name = heap_names[heap], .peak_ms = ms, .peak_epoch = 1};
}

void ledger_deinit(struct ledger *ledger)
{
    live_set_deinit(&ledger->blocks);
    mappings_deinit(&ledger->mappings);
    VECTOR_EACH (page, &ledger->tally_pages)
        free(*page);
    VECTOR_FREE(&ledger->tally_pages);
    VECTOR_FREE(&ledger->changed_pages);
    map_deinit(&ledger->tally_numbers);
    chunk_writer_deinit(&ledger->chunk);
    batch_deinit(&ledger->history);
}

static void add_timeline_points(struct ledger *ledger)
{
    for (size_t number = 0; number < HEAP_COUNT; number++) {
        const struct heap_row *heap = &ledger->heaps[number];
        struct heap_timeline *timeline = &ledger->timelines[number];

        if (timeline->changed)
            batch_put_timeline(&ledger->history,
                               &(struct timeline_row){ledger->process_id, heap->name, ledger->ms, heap->live_blocks,
                                                      heap->live_bytes, timeline->peak_bytes, heap->allocs,
                                                      heap->bytes});
        *timeline = (struct heap_timeline){.peak_bytes = heap->live_bytes};
    }
}

void ledger_advance(struct ledger *ledger, int64_t ms)
{
    if (ms <= ledger->ms)
        return;
    if (ms >= ledger->next_point_ms) {
        int64_t interval = MAX((ms - ledger->started_ms) / POINTS_PER_AGE, FINEST_POINT_MS);

        add_timeline_points(ledger);
        ledger->next_point_ms = ms + MIN(interval, COARSEST_POINT_MS);
    }
    ledger->ms = ms;
}

static __attribute__((noinline)) uint32_t add_tally(struct ledger *ledger, uint64_t packed_key, struct tally_key key)
{
    uint32_t number = ledger->tally_count++;

    if (number % TALLIES_PER_PAGE == 0) {
        *VECTOR_ADD(&ledger->tally_pages) = memory_resize(NULL, TALLIES_PER_PAGE, sizeof(struct tally));
        *VECTOR_ADD(&ledger->changed_pages) = true;
    }
    ledger->tally_pages.items[number / TALLIES_PER_PAGE][number % TALLIES_PER_PAGE] = (struct tally){.key = key};
    map_put(&ledger->tally_numbers, packed_key, number + 1);
    return number;
}

static inline uint32_t find_tally(struct ledger *ledger, uint8_t heap, struct origin origin, uint64_t size)
{
    struct tally_key key = {origin.stack_id, origin.thread, heap, size_class_of(size)};
    uint64_t packed_key = (uint64_t)key.stack_id << KEY_STACK_SHIFT | (uint32_t)(key.thread << KEY_THREAD_SHIFT) |
                          (uint32_t)heap << KEY_HEAP_SHIFT | key.size_class;
    uint32_t found = map_get(&ledger->tally_numbers, packed_key);

    return found ? found - 1 : add_tally(ledger, packed_key, key);
}

/* Saves the tally's share of the heap's peak before its first change since that peak. */
static inline struct tally *change_tally(struct ledger *ledger, uint8_t heap, uint32_t number)
{
    struct tally *tally = &ledger->tally_pages.items[number / TALLIES_PER_PAGE][number % TALLIES_PER_PAGE];

    if (tally->peak_epoch != ledger->heaps[heap].peak_epoch) {
        tally->peak_epoch = ledger->heaps[heap].peak_epoch;
        tally->peak_blocks = tally->live_blocks;
        tally->peak_bytes = tally->live_bytes;
    }
    ledger->changed_pages.items[number / TALLIES_PER_PAGE] = true;
    ledger->timelines[heap].changed = true;
    if (__builtin_expect(chunk_event_count(&ledger->chunk) >= CHUNK_FULL_EVENTS, 0))
        batch_put_event_chunk(&ledger->history, ledger->process_id, &ledger->chunk);
    return tally;
}

static inline __attribute__((always_inline)) struct live_block
count_allocation(struct ledger *ledger, uint8_t number, struct origin origin, uint64_t address, uint64_t size)
{
    uint32_t tally_number = find_tally(ledger, number, origin, size);
    struct tally *tally = change_tally(ledger, number, tally_number);
    struct heap_row *heap = &ledger->heaps[number];
    struct heap_timeline *timeline = &ledger->timelines[number];

    tally->allocs++;
    tally->bytes += size;
    tally->live_blocks++;
    tally->live_bytes += size;
    heap->allocs++;
    heap->bytes += size;
    heap->live_blocks++;
    heap->live_bytes += size;
    timeline->peak_bytes = heap->live_bytes > timeline->peak_bytes ? heap->live_bytes : timeline->peak_bytes;
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        heap->peak_blocks = heap->live_blocks;
        heap->peak_ms = ledger->ms;
        heap->peak_epoch++;
    }
    return (struct live_block){
        .address = address,
        .size = size,
        .number = chunk_put_allocation(&ledger->chunk, ledger->ms, tally_number, address, size),
        .tally = tally_number,
        .allocated_ms = (uint32_t)ledger->ms,
    };
}

static inline __attribute__((always_inline)) void
count_release(struct ledger *ledger, uint8_t number, const struct live_block *block, uint64_t released, bool gone)
{
    struct tally *tally = change_tally(ledger, number, block->tally);
    struct heap_row *heap = &ledger->heaps[number];

    tally->live_bytes -= released;
    heap->live_bytes -= released;
    if (!gone) {
        chunk_put_trim(&ledger->chunk, ledger->ms, block->number, block->address, released);
        return;
    }
    tally->live_blocks--;
    tally->short_lived += (uint32_t)ledger->ms - block->allocated_ms < SHORT_LIVED_MS;
    heap->live_blocks--;
    heap->frees++;
    chunk_put_free(&ledger->chunk, ledger->ms, block->number);
}

void ledger_allocate(struct ledger *ledger, struct origin origin, uint64_t address, uint64_t size)
{
    struct live_block *slot = live_set_slot(&ledger->blocks, address);

    if (__builtin_expect(slot->address != 0, 0)) {
        ledger->unseen_frees += !slot->releasing;
        count_release(ledger, HEAP_MALLOC, slot, slot->size, true);
    } else {
        ledger->blocks.count++;
    }
    *slot = count_allocation(ledger, HEAP_MALLOC, origin, address, size);
}

static inline void free_block(struct ledger *ledger, struct live_block *block)
{
    count_release(ledger, HEAP_MALLOC, block, block->size, true);
    live_set_remove(&ledger->blocks, block);
}

void ledger_free(struct ledger *ledger, uint64_t address)
{
    struct live_block *block = live_set_slot(&ledger->blocks, address);

    if (block->address)
        free_block(ledger, block);
    else
        ledger->heaps[HEAP_MALLOC].earlier_frees++;
}

struct release ledger_begin_release(struct ledger *ledger, uint64_t address)
{
    struct live_block *block = live_set_slot(&ledger->blocks, address);

    if (block->address)
        block->releasing = true;
    return (struct release){.horizon = ledger->chunk.now.blocks, .known = block->address != 0};
}

void ledger_finish_release(struct ledger *ledger, struct release release, uint64_t address, bool released)
{
    struct live_block *block = live_set_slot(&ledger->blocks, address);

    ledger->heaps[HEAP_MALLOC].earlier_frees += released && !release.known;
    if (!block->address || block->number >= release.horizon)
        return;
    block->releasing = false;
    if (released)
        free_block(ledger, block);
}

static void count_unmapping(void *context, const struct live_block *block, uint64_t released, bool gone)
{
    count_release(context, HEAP_MMAP, block, released, gone);
}

void ledger_unmap(struct ledger *ledger, struct release release, uint64_t address, uint64_t size)
{
    mappings_remove(&ledger->mappings, address, size, release.horizon, count_unmapping, ledger);
}

void ledger_map(struct ledger *ledger, struct origin origin, uint64_t address, uint64_t size)
{
    /* MAP_FIXED replaces what was there, and so does a mapping that overtakes another thread's munmap. */
    ledger_unmap(ledger, (struct release){.horizon = UINT64_MAX}, address, size);
    struct live_block block = count_allocation(ledger, HEAP_MMAP, origin, address, size);
    mappings_add(&ledger->mappings, &block);
}

uint64_t ledger_save(struct ledger *ledger, struct batch *batch)
{
    add_timeline_points(ledger);
    batch_put_event_chunk(&ledger->history, ledger->process_id, &ledger->chunk);
    buffer_put(&batch->bytes, ledger->history.bytes.items, ledger->history.bytes.count);
    batch_deinit(&ledger->history);
    for (size_t heap = 0; heap < HEAP_COUNT; heap++)
        batch_put_heap(batch, &ledger->heaps[heap]);
    for (size_t page = 0; page < ledger->tally_pages.count; page++) {
        size_t count = ledger->tally_count - page * TALLIES_PER_PAGE;

        if (ledger->changed_pages.items[page])
            batch_put_tally_page(batch, ledger->process_id, page, ledger->tally_pages.items[page],
                                 count < TALLIES_PER_PAGE ? count : TALLIES_PER_PAGE, ledger->heaps);
        ledger->changed_pages.items[page] = false;
    }
    return ledger->chunk.now.events;
}
