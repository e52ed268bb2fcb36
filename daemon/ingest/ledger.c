#include "daemon/ingest/ledger.h"

#include <sys/param.h>

/* The timeline has a point every 10 ms at first, and thins out to one a second as the process ages. */
enum { FINEST_POINT_MS = 10, COARSEST_POINT_MS = 1000, POINTS_PER_AGE = 1000 };

enum { FIRST_TALLIES = 16, MOST_PROBES = 64 };

_Static_assert((int)HEAP_MMAP == WIRE_HEAP_MMAP && (int)HEAP_COUNT == WIRE_FIRST_NAMED_HEAP,
               "heaps keep their numbers in the file");

bool ledger_add_heap(struct ledger *ledger, const char *name, enum wire_heap_kind kind)
{
    static const char *const kinds[WIRE_KINDS] = {"allocator", "allocator", "pool", "pool"};
    size_t number = ledger->heap_count;
    bool is_taken = number >= HEAP_COUNT && (strcmp(name, "malloc") == 0 || strcmp(name, "mmap") == 0);
    int64_t reserved = kind == WIRE_KIND_ALLOCATOR || kind == WIRE_KIND_POOL ? 0 : STORE_UNKNOWN;

    if (number == WIRE_MAX_HEAPS)
        return false;
    ledger->heap_count++;
    ledger->heaps = memory_resize(ledger->heaps, ledger->heap_count, sizeof *ledger->heaps);
    ledger->states = memory_resize(ledger->states, ledger->heap_count, sizeof *ledger->states);
    ledger->states[number] = (struct heap_state){.kind = kind};
    VECTOR_EACH (doubted, &ledger->doubted_names)
        ledger->states[number].is_doubted |= strcmp(*doubted, name) == 0;
    ledger->heaps[number] = (struct heap_row){
        .process_id = ledger->process_id,
        .number = (uint32_t)number,
        .name = text_format("%s%s", name, is_taken ? "-pool" : ""),
        .kind = number == HEAP_MMAP ? HEAP_KIND_MAPPINGS : kinds[kind],
        .peak_ms = ledger->ms,
        .peak_epoch = 1,
        .reserved_bytes = reserved,
        .peak_reserved_bytes = reserved,
        .sample_bytes = ledger->sample_bytes,
    };
    return true;
}

bool ledger_sample_all(struct ledger *ledger, uint64_t sample_bytes)
{
    if (ledger->sample_bytes || sample_bytes > WIRE_MAX_SAMPLE_BYTES)
        return false;
    ledger->sample_bytes = sample_bytes;
    for (size_t heap = 0; heap < ledger->heap_count; heap++)
        if (heap != HEAP_MMAP && !ledger->heaps[heap].sample_bytes)
            ledger->heaps[heap].sample_bytes = sample_bytes;
    return true;
}

/* A block's weight is worked out again when it is freed, so the interval must never change. */
bool ledger_sample_heap(struct ledger *ledger, uint64_t heap, uint64_t sample_bytes)
{
    if (heap < HEAP_COUNT || heap >= ledger->heap_count || sample_bytes > WIRE_MAX_SAMPLE_BYTES ||
        (ledger->heaps[heap].sample_bytes && ledger->heaps[heap].sample_bytes != sample_bytes))
        return false;
    ledger->heaps[heap].sample_bytes = sample_bytes;
    return true;
}

void ledger_doubt_heap(struct ledger *ledger, const char *name)
{
    VECTOR_EACH (doubted, &ledger->doubted_names)
        if (strcmp(*doubted, name) == 0)
            return;
    *VECTOR_ADD(&ledger->doubted_names) = text_copy(name);
    for (size_t heap = 0; heap < ledger->heap_count; heap++)
        ledger->states[heap].is_doubted |= strcmp(ledger->heaps[heap].name, name) == 0;
}

void ledger_init(struct ledger *ledger, uint32_t process_id, int64_t ms)
{
    *ledger = (struct ledger){.process_id = process_id, .started_ms = ms, .ms = ms, .chunk_events = CHUNK_FULL_EVENTS};
    gauge_start_period(ledger, ms);
    ledger_add_heap(ledger, "malloc", WIRE_KIND_MALLOC);
    ledger_add_heap(ledger, "mmap", WIRE_KIND_MALLOC);
}

void ledger_deinit(struct ledger *ledger)
{
    for (size_t heap = 0; heap < ledger->heap_count; heap++) {
        live_set_deinit(&ledger->states[heap].blocks);
        map_deinit(&ledger->states[heap].large_blocks);
        block_index_destroy(ledger->states[heap].index);
        block_notes_destroy(ledger->states[heap].notes);
        free((char *)ledger->heaps[heap].name);
    }
    free(ledger->heaps);
    free(ledger->states);
    VECTOR_EACH (name, &ledger->doubted_names)
        free(*name);
    VECTOR_FREE(&ledger->doubted_names);
    mappings_deinit(&ledger->mappings);
    VECTOR_EACH (page, &ledger->tally_pages)
        free(*page);
    VECTOR_FREE(&ledger->tally_pages);
    VECTOR_FREE(&ledger->marks);
    gauge_deinit(&ledger->gauge);
    map_deinit(&ledger->tally_numbers);
    map_deinit(&ledger->party_numbers);
    chunk_writer_deinit(&ledger->chunk);
    batch_deinit(&ledger->history);
}

static void add_timeline_points(struct ledger *ledger)
{
    for (size_t number = 0; number < ledger->heap_count; number++) {
        const struct heap_row *heap = &ledger->heaps[number];
        struct heap_state *state = &ledger->states[number];

        if (state->changed)
            batch_put_timeline(&ledger->history,
                               &(struct timeline_row){ledger->process_id, heap->name, ledger->ms, heap->live_blocks,
                                                      heap->live_bytes, state->recent_peak, heap->allocs, heap->bytes,
                                                      heap->reserved_bytes});
        state->recent_peak = heap->live_bytes;
        state->changed = false;
    }
}

void ledger_advance(struct ledger *ledger, int64_t ms)
{
    if (ms <= ledger->ms)
        return;
    if (ms >= ledger->gauge.due_ms)
        gauge_start_period(ledger, ms);
    if (ms >= ledger->next_point_ms) {
        int64_t interval = MAX((ms - ledger->started_ms) / POINTS_PER_AGE, FINEST_POINT_MS);

        /* The figures held until now, however long ago they last changed. */
        ledger->ms = ms;
        add_timeline_points(ledger);
        ledger->next_point_ms = ms + MIN(interval, COARSEST_POINT_MS);
    }
    ledger->ms = ms;
}

static __attribute__((noinline)) uint32_t add_tally(struct ledger *ledger, uint64_t packed_key, struct tally_key key)
{
    uint32_t number = ledger->tally_count++;

    if (number % TALLIES_PER_PAGE == 0) {
        *VECTOR_ADD(&ledger->tally_pages) =
            memory_resize(NULL, number ? TALLIES_PER_PAGE : FIRST_TALLIES, sizeof(struct tally));
        for (size_t mark = 0; mark < MARKS_PER_PAGE; mark++)
            VECTOR_ADD(&ledger->marks);
    } else if (number >= FIRST_TALLIES && number < TALLIES_PER_PAGE && powerof2(number)) {
        ledger->tally_pages.items[0] =
            memory_resize(ledger->tally_pages.items[0], 2 * (size_t)number, sizeof(struct tally));
    }
    *ledger_tally(ledger, number) = (struct tally){.key = key, .floor = UINT64_MAX};
    map_put(&ledger->tally_numbers, packed_key, number + 1);
    return number;
}

static inline uint8_t pool_of(const struct origin *origin)
{
    return origin->taker > HEAP_COUNT ? origin->taker - 1 : 0;
}

static uint32_t find_party(struct ledger *ledger, struct tally_key key)
{
    uint64_t rest = (uint64_t)key.thread << 32 | (uint32_t)key.of_file << 16 | (uint32_t)key.pool << 8 | key.heap;
    uint32_t party = map_get(&ledger->party_numbers, rest);

    if (!party)
        map_put(&ledger->party_numbers, rest, party = (uint32_t)ledger->party_numbers.count + 1);
    return party;
}

uint32_t ledger_find_tally(struct ledger *ledger, const struct origin *origin, uint64_t size, bool of_file)
{
    struct tally_key key = {origin->stack_id,          origin->thread,  origin->heap,
                            size_class_of(size),       pool_of(origin), of_file,
                            ledger_function_of(origin)};
    uint64_t packed_key = key.heap | key.pool ? ledger_pack_key(origin, find_party(ledger, key), size) | KEY_IS_SPECIAL
                                              : ledger_pack_key(origin, key.thread, size);
    uint32_t found = map_get(&ledger->tally_numbers, packed_key);
    uint32_t number = found ? found - 1 : add_tally(ledger, packed_key, key);

    ledger_prefetch_tally(ledger, number);
    return number;
}

void ledger_set_reserved(struct ledger *ledger, uint8_t number, uint64_t bytes)
{
    struct heap_row *heap = &ledger->heaps[number];

    ledger->states[number].changed = true;
    heap->reserved_bytes = (int64_t)(bytes & INT64_MAX);
    heap->peak_reserved_bytes = MAX(heap->peak_reserved_bytes, heap->reserved_bytes);
}

/* The change wraps around. malloc's own figure stays unknown, since it also takes memory through brk. */
static void change_reserved(struct ledger *ledger, uint8_t heap, uint64_t change)
{
    if (ledger->heaps[heap].reserved_bytes != STORE_UNKNOWN)
        ledger_set_reserved(ledger, heap, (uint64_t)ledger->heaps[heap].reserved_bytes + change);
}

/* Saves the tally's share of the heap's peak before its first change since that peak. */
static inline struct tally *change_tally(struct ledger *ledger, uint8_t heap, uint32_t number)
{
    struct tally *tally = ledger_tally(ledger, number);

    if (tally->peak_epoch != ledger->heaps[heap].peak_epoch) {
        tally->peak_epoch = ledger->heaps[heap].peak_epoch;
        tally->peak_blocks = tally->live_blocks;
        tally->peak_bytes = tally->live_bytes;
    }
    ledger->marks.items[number / TALLIES_PER_MARK] = MARK_CHANGED;
    ledger->states[heap].changed = true;
    if (__builtin_expect(chunk_event_count(&ledger->chunk) >= ledger->chunk_events, 0))
        batch_put_event_chunk(&ledger->history, ledger->process_id, &ledger->chunk);
    return tally;
}

static inline __attribute__((always_inline)) void count_allocation(struct ledger *ledger, struct live_block *block,
                                                                   const struct origin *origin, uint64_t address,
                                                                   uint64_t size, uint32_t tally_number, bool is_sample)
{
    uint8_t number = origin->heap;
    struct heap_row *heap = &ledger->heaps[number];
    uint64_t weight = is_sample ? weight_of_sample(size, ledger->chunk.now.blocks, heap->sample_bytes) : 1;
    uint64_t bytes = size * weight;
    uint8_t pool = pool_of(origin);
    struct tally *tally = change_tally(ledger, number, tally_number);
    struct heap_state *state = &ledger->states[number];

    if (pool) {
        change_reserved(ledger, pool, size);
        state->pooled_bytes += size;
        ledger->states[pool].takes_from_malloc |= number == HEAP_MALLOC;
    }
    tally->allocs += weight;
    tally->bytes += bytes;
    tally->live_blocks += weight;
    tally->live_bytes += bytes;
    heap->allocs += weight;
    heap->bytes += bytes;
    heap->live_blocks += weight;
    heap->live_bytes += bytes;
    state->recent_peak = MAX(state->recent_peak, heap->live_bytes);
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        heap->peak_blocks = heap->live_blocks;
        heap->peak_ms = ledger->ms;
        heap->peak_epoch++;
    }
    uint64_t block_number = chunk_put_allocation(&ledger->chunk, ledger->ms, tally_number, address, bytes);
    chunk_put_weight(&ledger->chunk, weight);
    uint8_t alignment = origin->detail % (1 << WIRE_FORM_SHIFT);
    if (alignment && alignment < WIRE_BY_REALLOC)
        chunk_put_detail(&ledger->chunk, alignment);
    block->address = address;
    block->size = size;
    block->number = block_number;
    block->form = origin->detail >> WIRE_FORM_SHIFT;
    block->releasing = false;
    block->is_sample = is_sample;
    block->tally = tally_number;
    block->allocated_ms = (uint32_t)ledger->ms;
}

static inline __attribute__((always_inline)) void
count_release(struct ledger *ledger, uint8_t number, const struct live_block *block, uint64_t released, bool gone)
{
    struct tally *tally = change_tally(ledger, number, block->tally);
    struct heap_row *heap = &ledger->heaps[number];
    uint64_t weight = ledger_weight(ledger, block);

    released *= weight;
    if (tally->key.pool) {
        change_reserved(ledger, tally->key.pool, -released);
        ledger->states[number].pooled_bytes -= released;
    }
    if (__builtin_expect(block->size >= MAYBE_ABSENT_SIZE, 0) && number != HEAP_MMAP)
        map_remove(&ledger->states[number].large_blocks, block->address);
    if (__builtin_expect(ledger->states[number].notes != NULL, 0))
        block_notes_remove(ledger->states[number].notes, ledger->thread, block);
    tally->live_bytes -= released;
    tally->floor = MIN(tally->floor, tally->live_bytes);
    heap->live_bytes -= released;
    if (!gone) {
        chunk_put_trim(&ledger->chunk, ledger->ms, block->number, block->address, released);
        return;
    }
    tally->live_blocks -= weight;
    tally->short_lived += (uint32_t)ledger->ms - block->allocated_ms < SHORT_LIVED_MS ? weight : 0;
    heap->live_blocks -= weight;
    heap->frees += weight;
    chunk_put_free(&ledger->chunk, ledger->ms, block->number);
    chunk_put_weight(&ledger->chunk, weight);
    if (ledger->thread != tally->key.thread && ledger->thread)
        chunk_put_detail(&ledger->chunk, ledger->thread);
}

void ledger_add_time(struct ledger *ledger, uint32_t tally, uint64_t nanoseconds)
{
    ledger_tally(ledger, tally)->nanoseconds += nanoseconds;
    ledger->marks.items[tally / TALLIES_PER_MARK] |= MARK_UNSAVED;
}

static __attribute__((noinline)) void register_block(struct heap_state *state, const struct live_block *block,
                                                     uint32_t thread)
{
    if (state->notes)
        block_notes_add(state->notes, thread, block->address);
    if (state->index && !block_index_add(state->index, block)) {
        block_index_destroy(state->index);
        state->index = NULL;
    }
}

static inline __attribute__((always_inline)) void add_block(struct ledger *ledger, const struct origin *origin,
                                                            uint64_t address, uint64_t size, uint32_t tally,
                                                            bool is_sample)
{
    struct heap_state *state = &ledger->states[origin->heap];
    struct live_block *slot = live_set_slot(&state->blocks, address);

    if (__builtin_expect(slot->address != 0, 0)) {
        state->unseen_frees += !slot->releasing;
        slot->releasing = false;
        count_release(ledger, origin->heap, slot, slot->size, true);
    } else {
        state->blocks.count++;
    }
    if (__builtin_expect(size >= MAYBE_ABSENT_SIZE, 0))
        map_put(&state->large_blocks, address, 1);
    count_allocation(ledger, slot, origin, address, size, tally, is_sample);
    if (__builtin_expect(((uintptr_t)state->index | (uintptr_t)state->notes) != 0, 0))
        register_block(state, slot, origin->thread);
}

void ledger_allocate(struct ledger *ledger, const struct origin *origin, uint64_t address, uint64_t size,
                     uint32_t tally)
{
    /* Two copies, so that the usual one has no weights in it. */
    if (__builtin_expect(ledger->heaps[origin->heap].sample_bytes && !origin->taker, 0))
        add_block(ledger, origin, address, size, tally, true);
    else
        add_block(ledger, origin, address, size, tally, false);
}

uint32_t ledger_allocate_backing(struct ledger *ledger, const struct origin *origin, uint64_t address)
{
    uint64_t size = mappings_size_from(&ledger->mappings, address);
    uint32_t tally = ledger_find_tally(ledger, origin, size, false);

    ledger->heaps[origin->heap].kind = HEAP_KIND_MAPPINGS;
    add_block(ledger, origin, address, size, tally, false);
    return tally;
}

static inline void free_block(struct ledger *ledger, uint8_t heap, struct live_block *block)
{
    count_release(ledger, heap, block, block->size, true);
    live_set_remove(&ledger->states[heap].blocks, block);
}

/* Memory whose blocks, in one heap, have all been freed without a call for each. */
struct freed_range {
    uint64_t address;
    uint64_t size;
    uint8_t heap;
};

typedef VECTOR(struct freed_range) freed_ranges;

/* A pool often takes a block only to hand it on, with a header or some padding. That needs no index, which would slow
 * the whole heap. Fails if the range has many blocks or much room between them. */
static bool find_by_probing(struct live_set *blocks, struct freed_range range, address_list *found)
{
    uint64_t offset = 0;

    for (size_t probes = 0; offset < range.size; probes++) {
        const struct live_block *block = live_set_slot(blocks, range.address + offset);

        if (probes == MOST_PROBES)
            return false;
        if (block->address)
            *VECTOR_ADD(found) = block->address;
        offset += block->address && block->size ? roundup(block->size, sizeof(void *)) : sizeof(void *);
    }
    return true;
}

/* A block may be listed twice. */
static void find_contents(struct heap_state *state, struct freed_range range, address_list *found)
{
    if (!state->blocks.count || find_by_probing(&state->blocks, range, found))
        return;
    if (!state->index)
        state->index = block_index_create(&state->blocks);
    block_index_take(state->index, &state->blocks, range.address, range.size, found);
}

/* The blocks may in turn be what other pools took. */
void ledger_free_range(struct ledger *ledger, uint8_t heap, uint64_t address, uint64_t size)
{
    freed_ranges ranges = {0};
    address_list found = {0};

    *VECTOR_ADD(&ranges) = (struct freed_range){address, size, heap};
    while (ranges.count) {
        struct freed_range range = ranges.items[--ranges.count];

        found.count = 0;
        find_contents(&ledger->states[range.heap], range, &found);
        VECTOR_EACH (start, &found) {
            struct live_block *block = live_set_slot(&ledger->states[range.heap].blocks, *start);

            if (!block->address)
                continue;
            uint8_t pool = ledger_tally(ledger, block->tally)->key.pool;
            if (pool)
                *VECTOR_ADD(&ranges) = (struct freed_range){block->address, block->size, pool};
            free_block(ledger, range.heap, block);
        }
    }
    VECTOR_FREE(&found);
    VECTOR_FREE(&ranges);
}

void ledger_free(struct ledger *ledger, const struct origin *origin, struct live_block *block)
{
    uint8_t heap = origin->heap;
    uint64_t address = block->address;

    if (!block->address) {
        ledger->heaps[heap].earlier_frees += !ledger->heaps[heap].sample_bytes;
        return;
    }
    uint8_t pool = ledger_tally(ledger, block->tally)->key.pool;
    uint64_t size = block->size;
    free_block(ledger, heap, block);
    /* Memory that a pool took was released behind its hooks: its free was inlined, or a whole arena was destroyed. */
    if (__builtin_expect(pool && origin->taker != pool + 1, 0))
        ledger_free_range(ledger, pool, address, size);
}

struct release ledger_begin_release(struct ledger *ledger, uint8_t heap, uint64_t address)
{
    if (heap == HEAP_MMAP)
        return (struct release){.horizon = ledger->mappings.added};
    struct live_block *block = live_set_slot(&ledger->states[heap].blocks, address);
    if (block->address)
        block->releasing = true;
    return (struct release){.horizon = ledger->chunk.now.blocks, .known = block->address != 0};
}

void ledger_finish_release(struct ledger *ledger, struct release release, uint8_t heap, uint64_t address, bool released)
{
    struct live_block *block = live_set_slot(&ledger->states[heap].blocks, address);

    ledger->heaps[heap].earlier_frees += released && !release.known && !ledger->heaps[heap].sample_bytes;
    if (!block->address || block->number >= release.horizon)
        return;
    if (released)
        free_block(ledger, heap, block);
    else
        block->releasing = false;
}

struct block_notes *ledger_notes(struct ledger *ledger, uint8_t heap)
{
    if (!ledger->states[heap].notes)
        ledger->states[heap].notes = block_notes_create();
    ledger->has_notes = true;
    return ledger->states[heap].notes;
}

void ledger_begin_arena_release(struct ledger *ledger, uint8_t heap, uint32_t arena)
{
    address_list members = {0};

    block_notes_list_arena(ledger_notes(ledger, heap), arena, &members);
    VECTOR_EACH (address, &members)
        live_set_slot(&ledger->states[heap].blocks, *address)->releasing = true;
    VECTOR_FREE(&members);
}

/* A member that is not marked came after the release, to a new arena that has the index of the destroyed one. */
void ledger_finish_arena_release(struct ledger *ledger, uint8_t heap, uint32_t arena, bool released)
{
    address_list members = {0};

    block_notes_list_arena(ledger_notes(ledger, heap), arena, &members);
    VECTOR_EACH (address, &members) {
        struct live_block *block = live_set_slot(&ledger->states[heap].blocks, *address);
        bool is_gone = released && block->address && block->releasing;

        block->releasing = false;
        if (is_gone)
            ledger_free(ledger, &(struct origin){.heap = heap}, block);
    }
    VECTOR_FREE(&members);
}

struct unmapping {
    struct ledger *ledger;
    uint8_t taker;
    bool of_file;
};

static void count_unmapping(void *context, const struct live_block *block, uint64_t start, uint64_t released, bool gone)
{
    struct unmapping *unmapping = context;
    struct ledger *ledger = unmapping->ledger;

    if (block->tally >= BACKING_TALLY) {
        change_reserved(ledger, (uint8_t)(block->tally - BACKING_TALLY), -released);
        return;
    }
    struct tally_key key = ledger_tally(ledger, block->tally)->key;
    unmapping->of_file |= key.of_file;
    count_release(ledger, HEAP_MMAP, block, released, gone);
    if (key.pool && unmapping->taker != key.pool + 1)
        ledger_free_range(ledger, key.pool, start, released);
}

bool ledger_unmap(struct ledger *ledger, struct release release, uint8_t taker, uint64_t address, uint64_t size)
{
    struct unmapping unmapping = {ledger, taker, false};

    mappings_remove(&ledger->mappings, address, size, release.horizon, count_unmapping, &unmapping);
    return unmapping.of_file;
}

void ledger_map(struct ledger *ledger, const struct origin *origin, uint64_t address, uint64_t size, bool of_file)
{
    struct live_block block = {.address = address, .size = size, .tally = BACKING_TALLY + origin->taker - 1};

    /* MAP_FIXED replaces what was there, and so does a mapping that overtakes another thread's munmap. */
    ledger_unmap(ledger, (struct release){.horizon = UINT64_MAX}, origin->taker, address, size);
    if (origin->taker && ledger->states[origin->taker - 1].kind <= WIRE_KIND_ALLOCATOR)
        change_reserved(ledger, origin->taker - 1, size);
    else
        count_allocation(ledger, &block, origin, address, size, ledger_find_tally(ledger, origin, size, of_file),
                         false);
    mappings_add(&ledger->mappings, &block);
}

static bool take_unsaved(uint8_t *marks)
{
    uint8_t any = 0;

    for (size_t mark = 0; mark < MARKS_PER_PAGE; mark++) {
        any |= marks[mark];
        marks[mark] &= MARK_IN_PERIOD;
    }
    return any & MARK_UNSAVED;
}

uint64_t ledger_save(struct ledger *ledger, struct batch *batch)
{
    add_timeline_points(ledger);
    batch_put_event_chunk(&ledger->history, ledger->process_id, &ledger->chunk);
    buffer_put(&batch->bytes, ledger->history.bytes.items, ledger->history.bytes.count);
    batch_deinit(&ledger->history);
    gauge_save(ledger, batch);
    for (size_t heap = 0; heap < ledger->heap_count; heap++) {
        live_set_trim(&ledger->states[heap].blocks);
        batch_put_heap(batch, &ledger->heaps[heap]);
    }
    for (size_t page = 0; page < ledger->tally_pages.count; page++) {
        size_t count = ledger->tally_count - page * TALLIES_PER_PAGE;

        if (take_unsaved(&ledger->marks.items[page * MARKS_PER_PAGE]))
            batch_put_tally_page(batch, ledger->process_id, page, ledger->tally_pages.items[page],
                                 count < TALLIES_PER_PAGE ? count : TALLIES_PER_PAGE, ledger->heaps);
    }
    return ledger->chunk.now.events;
}
