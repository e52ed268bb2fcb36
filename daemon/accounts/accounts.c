#include "daemon/accounts/accounts.h"

/* The timeline has a point every 10 ms at first, and thins out to one a second as the process ages. */
enum { FINEST_POINT_MS = 10, COARSEST_POINT_MS = 1000, POINTS_PER_AGE = 1000 };

enum { MOST_PROBES = 64 };

_Static_assert((int)HEAP_MMAP == WIRE_HEAP_MMAP && (int)HEAP_COUNT == WIRE_FIRST_NAMED_HEAP,
               "heaps keep their numbers in the file");

bool accounts_add_heap(struct accounts *accounts, const char *name, enum wire_heap_kind kind)
{
    static const enum heap_kind kinds[WIRE_KINDS] = {HEAP_KIND_ALLOCATOR, HEAP_KIND_ALLOCATOR, HEAP_KIND_POOL,
                                                     HEAP_KIND_POOL};
    size_t number = accounts->heap_count;
    bool is_name_taken =
        number >= HEAP_COUNT && (strcmp(name, HEAP_NAME_MALLOC) == 0 || strcmp(name, HEAP_NAME_MMAP) == 0);
    int64_t reserved = kind == WIRE_KIND_ALLOCATOR || kind == WIRE_KIND_POOL ? 0 : STORE_UNKNOWN;

    if (number == WIRE_MAX_HEAPS)
        return false;
    accounts->heap_count++;
    accounts->heaps = memory_resize(accounts->heaps, accounts->heap_count, sizeof *accounts->heaps);
    accounts->states = memory_resize(accounts->states, accounts->heap_count, sizeof *accounts->states);
    accounts->states[number] = (struct heap_state){.kind = kind};
    VECTOR_EACH (doubted, &accounts->doubted_names)
        accounts->states[number].is_doubted |= strcmp(*doubted, name) == 0;
    struct heap_traits traits = heap_describe((uint32_t)number, name);
    accounts->is_heap_of_blocks[number] = !traits.holds_ranges;
    accounts->heaps[number] = (struct heap_row){
        .process_id = accounts->process_id,
        .number = (uint32_t)number,
        .name = text_format("%s%s", name, is_name_taken ? "-pool" : ""),
        .kind = traits.holds_ranges ? HEAP_KIND_MAPPINGS : kinds[kind],
        .traits = traits,
        .peak_ms = accounts->ms,
        .peak_epoch = 1,
        .reserved_bytes = reserved,
        .peak_reserved_bytes = reserved,
        .sample_bytes = accounts->sample_bytes,
    };
    return true;
}

bool accounts_sample_all(struct accounts *accounts, uint64_t sample_bytes)
{
    if (accounts->sample_bytes || sample_bytes > WIRE_MAX_SAMPLE_BYTES)
        return false;
    accounts->sample_bytes = sample_bytes;
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (!accounts->heaps[heap].traits.holds_ranges && !accounts->heaps[heap].sample_bytes)
            accounts->heaps[heap].sample_bytes = sample_bytes;
    return true;
}

/* A block's weight is worked out again when it is freed, so the interval must never change. */
bool accounts_sample_heap(struct accounts *accounts, uint64_t heap, uint64_t sample_bytes)
{
    if (heap < HEAP_COUNT || heap >= accounts->heap_count || sample_bytes > WIRE_MAX_SAMPLE_BYTES ||
        (accounts->heaps[heap].sample_bytes && accounts->heaps[heap].sample_bytes != sample_bytes))
        return false;
    accounts->heaps[heap].sample_bytes = sample_bytes;
    return true;
}

void accounts_doubt_heap(struct accounts *accounts, const char *name)
{
    VECTOR_EACH (doubted, &accounts->doubted_names)
        if (strcmp(*doubted, name) == 0)
            return;
    *VECTOR_ADD(&accounts->doubted_names) = text_copy(name);
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        accounts->states[heap].is_doubted |= strcmp(accounts->heaps[heap].name, name) == 0;
}

void accounts_init(struct accounts *accounts, uint32_t process_id, int64_t ms)
{
    *accounts =
        (struct accounts){.process_id = process_id, .started_ms = ms, .ms = ms, .chunk_events = CHUNK_FULL_EVENTS};
    usage_sampler_init(&accounts->usage_sampler, process_id, ms);
    accounts_add_heap(accounts, HEAP_NAME_MALLOC, WIRE_KIND_MALLOC);
    accounts_add_heap(accounts, HEAP_NAME_MMAP, WIRE_KIND_MALLOC);
}

void accounts_deinit(struct accounts *accounts)
{
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        live_set_deinit(&accounts->states[heap].blocks);
        map_deinit(&accounts->states[heap].large_blocks);
        block_index_destroy(accounts->states[heap].index);
        block_notes_destroy(accounts->states[heap].notes);
        free((char *)accounts->heaps[heap].name);
    }
    free(accounts->heaps);
    free(accounts->states);
    VECTOR_FREE_EACH(&accounts->doubted_names, free);
    mappings_deinit(&accounts->mappings);
    counter_table_deinit(&accounts->counters);
    failures_deinit(&accounts->failures);
    collections_deinit(&accounts->collections);
    usage_sampler_deinit(&accounts->usage_sampler);
    chunk_writer_deinit(&accounts->chunk);
    batch_deinit(&accounts->history);
}

static void add_timeline_points(struct accounts *accounts)
{
    for (size_t number = 0; number < accounts->heap_count; number++) {
        const struct heap_row *heap = &accounts->heaps[number];
        struct heap_state *state = &accounts->states[number];

        if (state->changed)
            batch_put_timeline(&accounts->history,
                               &(struct timeline_row){accounts->process_id, heap->name, accounts->ms, heap->live_blocks,
                                                      heap->live_bytes, state->recent_peak, heap->allocs, heap->bytes,
                                                      heap->reserved_bytes});
        state->recent_peak = heap->live_bytes;
        state->changed = false;
    }
}

void accounts_advance(struct accounts *accounts, int64_t ms)
{
    if (ms <= accounts->ms)
        return;
    if (ms >= accounts->usage_sampler.due_ms)
        usage_sampler_start_period(&accounts->usage_sampler, &accounts->counters, accounts->ms, ms);
    accounts->ms = ms;
    /* A point gets the new time, since the figures were true until now, however long ago they last changed. */
    if (ms >= accounts->next_point_ms) {
        int64_t interval = MAX((ms - accounts->started_ms) / POINTS_PER_AGE, FINEST_POINT_MS);

        add_timeline_points(accounts);
        accounts->next_point_ms = ms + MIN(interval, COARSEST_POINT_MS);
    }
}

void accounts_set_reserved(struct accounts *accounts, uint8_t number, uint64_t bytes)
{
    struct heap_row *heap = &accounts->heaps[number];

    accounts->states[number].changed = true;
    heap->reserved_bytes = (int64_t)(bytes & INT64_MAX);
    heap->peak_reserved_bytes = MAX(heap->peak_reserved_bytes, heap->reserved_bytes);
}

/* `change` is unsigned, and a decrease wraps around. malloc's figure stays unknown, since it also grows through brk. */
static void change_reserved(struct accounts *accounts, uint8_t heap, uint64_t change)
{
    if (accounts->heaps[heap].reserved_bytes != STORE_UNKNOWN)
        accounts_set_reserved(accounts, heap, (uint64_t)accounts->heaps[heap].reserved_bytes + change);
}

/* Call it before each change to a counter set. The first change since the heap's peak saves the set's share of that. */
static inline struct counter_set *change_counter_set(struct accounts *accounts, uint8_t heap, uint32_t number)
{
    struct counter_set *counter_set = accounts_counter_set(accounts, number);

    if (counter_set->peak_epoch != accounts->heaps[heap].peak_epoch) {
        counter_set->peak_epoch = accounts->heaps[heap].peak_epoch;
        counter_set->peak_blocks = counter_set->live_blocks;
        counter_set->peak_bytes = counter_set->live_bytes;
    }
    *counter_table_changes(&accounts->counters, number) = CHANGED_SINCE_SAVE | CHANGED_IN_PERIOD | CHANGED_SINCE_LOOK;
    accounts->states[heap].changed = true;
    if (UNLIKELY(chunk_event_count(&accounts->chunk) >= accounts->chunk_events))
        batch_put_event_chunk(&accounts->history, accounts->process_id, &accounts->chunk);
    return counter_set;
}

ALWAYS_INLINE void count_allocation(struct accounts *accounts, struct live_block *block, const struct origin *origin,
                                    uint64_t address, uint64_t size, uint32_t counter_set_number, bool is_sample)
{
    uint8_t number = origin->heap;
    struct heap_row *heap = &accounts->heaps[number];
    uint64_t weight = is_sample ? weight_of_sample(size, accounts->chunk.now.blocks, heap->sample_bytes) : 1;
    uint64_t bytes = size * weight;
    uint8_t pool = origin_pool(origin);
    struct counter_set *counter_set = change_counter_set(accounts, number, counter_set_number);
    struct heap_state *state = &accounts->states[number];

    if (pool) {
        change_reserved(accounts, pool, size);
        state->pooled_bytes += size;
        if (heap->traits.is_program_malloc)
            accounts->heaps[pool].traits.parent = number;
    }
    counter_set->allocs += weight;
    counter_set->bytes += bytes;
    counter_set->live_blocks += weight;
    counter_set->live_bytes += bytes;
    heap->allocs += weight;
    heap->bytes += bytes;
    heap->live_blocks += weight;
    heap->live_bytes += bytes;
    state->recent_peak = MAX(state->recent_peak, heap->live_bytes);
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        heap->peak_blocks = heap->live_blocks;
        heap->peak_ms = accounts->ms;
        heap->peak_epoch++;
    }
    uint64_t block_number = chunk_put_allocation(&accounts->chunk, accounts->ms, counter_set_number, address, bytes);
    chunk_put_weight(&accounts->chunk, weight);
    uint8_t alignment = origin->detail % (1 << WIRE_FORM_SHIFT);
    if (alignment && alignment < WIRE_BY_REALLOC)
        chunk_put_detail(&accounts->chunk, alignment);
    block->address = address;
    block->size = size;
    block->number = block_number;
    block->form = origin->detail >> WIRE_FORM_SHIFT;
    block->releasing = false;
    block->is_sample = is_sample;
    block->counter_set = counter_set_number;
    block->allocated_ms = (uint32_t)accounts->ms;
}

ALWAYS_INLINE void count_release(struct accounts *accounts, uint8_t number, const struct live_block *block,
                                 uint64_t released, bool gone)
{
    struct counter_set *counter_set = change_counter_set(accounts, number, block->counter_set);
    struct heap_row *heap = &accounts->heaps[number];
    uint64_t weight = accounts_weight(accounts, block);

    released *= weight;
    if (counter_set->key.pool) {
        change_reserved(accounts, counter_set->key.pool, -released);
        accounts->states[number].pooled_bytes -= released;
    }
    if (UNLIKELY(block->size >= MAYBE_ABSENT_SIZE) && !heap->traits.holds_ranges)
        map_remove(&accounts->states[number].large_blocks, block->address);
    if (UNLIKELY(accounts->states[number].notes != NULL))
        block_notes_remove(accounts->states[number].notes, accounts->thread, block);
    counter_set->live_bytes -= released;
    counter_set->floor = MIN(counter_set->floor, counter_set->live_bytes);
    heap->live_bytes -= released;
    if (!gone) {
        chunk_put_trim(&accounts->chunk, accounts->ms, block->number, block->address, released);
        return;
    }
    counter_set->live_blocks -= weight;
    bool is_short_lived = (uint32_t)accounts->ms - block->allocated_ms < SHORT_LIVED_MS;
    counter_set->short_lived += is_short_lived ? weight : 0;
    heap->live_blocks -= weight;
    heap->frees += weight;
    chunk_put_free(&accounts->chunk, accounts->ms, block->number);
    chunk_put_weight(&accounts->chunk, weight);
    if (accounts->thread != counter_set->key.thread && accounts->thread)
        chunk_put_detail(&accounts->chunk, accounts->thread);
}

void accounts_add_time(struct accounts *accounts, uint32_t counter_set, uint64_t nanoseconds)
{
    accounts_counter_set(accounts, counter_set)->nanoseconds += nanoseconds;
    *counter_table_changes(&accounts->counters, counter_set) |= CHANGED_SINCE_SAVE;
}

static NOINLINE void register_block(struct heap_state *state, const struct live_block *block, uint32_t thread)
{
    if (state->notes)
        block_notes_add(state->notes, thread, block->address);
    if (state->index && !block_index_add(state->index, block)) {
        block_index_destroy(state->index);
        state->index = NULL;
    }
}

ALWAYS_INLINE void add_block(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                             uint32_t counter_set, bool is_sample)
{
    struct heap_state *state = &accounts->states[origin->heap];
    struct live_block *slot = live_set_slot(&state->blocks, address);

    if (UNLIKELY(slot->address != 0)) {
        if (!slot->releasing)
            state->unseen_frees++;
        slot->releasing = false;
        count_release(accounts, origin->heap, slot, slot->size, true);
    } else {
        state->blocks.count++;
    }
    if (UNLIKELY(size >= MAYBE_ABSENT_SIZE))
        map_put(&state->large_blocks, address, 1);
    count_allocation(accounts, slot, origin, address, size, counter_set, is_sample);
    if (UNLIKELY(state->index || state->notes))
        register_block(state, slot, origin->thread);
}

void accounts_allocate(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size,
                       uint32_t counter_set)
{
    /* add_block is inlined twice, so that the usual copy has no code for weights. A pool's backing is never sampled. */
    if (UNLIKELY(accounts->heaps[origin->heap].sample_bytes && !origin->backed_heap))
        add_block(accounts, origin, address, size, counter_set, true);
    else
        add_block(accounts, origin, address, size, counter_set, false);
}

uint32_t accounts_allocate_backing(struct accounts *accounts, const struct origin *origin, uint64_t address)
{
    uint64_t size = mappings_size_from(&accounts->mappings, address);
    uint32_t counter_set = counter_table_find(&accounts->counters, origin, size, false);

    accounts->heaps[origin->heap].kind = HEAP_KIND_MAPPINGS;
    add_block(accounts, origin, address, size, counter_set, false);
    return counter_set;
}

static inline void free_block(struct accounts *accounts, uint8_t heap, struct live_block *block)
{
    count_release(accounts, heap, block, block->size, true);
    live_set_remove(&accounts->states[heap].blocks, block);
}

/* Memory whose blocks, in one heap, have all been freed without a call for each. */
struct freed_range {
    uint64_t address;
    uint64_t size;
    uint8_t heap;
};

/* Finds the blocks in a range by looking up each word. That is enough for a pool that takes a block only to hand it on,
 * with a header or some padding, and it spares the heap an index. Fails if it would take more than MOST_PROBES. */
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

/* Adds the blocks in the range to `found`, some of them perhaps twice. */
static void find_contents(struct heap_state *state, struct freed_range range, address_list *found)
{
    if (!state->blocks.count || find_by_probing(&state->blocks, range, found))
        return;
    if (!state->index)
        state->index = block_index_create(&state->blocks);
    block_index_take(state->index, &state->blocks, range.address, range.size, found);
}

/* A freed block may be another pool's backing, in which case that pool's blocks in it are freed too. */
void accounts_free_range(struct accounts *accounts, uint8_t heap, uint64_t address, uint64_t size)
{
    VECTOR(struct freed_range) ranges = {0};
    address_list found = {0};

    *VECTOR_ADD(&ranges) = (struct freed_range){address, size, heap};
    while (ranges.count) {
        struct freed_range range = ranges.items[--ranges.count];

        found.count = 0;
        find_contents(&accounts->states[range.heap], range, &found);
        VECTOR_EACH (start, &found) {
            struct live_block *block = live_set_slot(&accounts->states[range.heap].blocks, *start);

            if (!block->address)
                continue;
            uint8_t pool = accounts_key(accounts, block)->pool;
            if (pool)
                *VECTOR_ADD(&ranges) = (struct freed_range){block->address, block->size, pool};
            free_block(accounts, range.heap, block);
        }
    }
    VECTOR_FREE(&found);
    VECTOR_FREE(&ranges);
}

static COLD void note_collected(struct accounts *accounts, const struct live_block *block)
{
    collections_note_free(&accounts->collections, accounts_key(accounts, block), accounts_weight(accounts, block),
                          block->size);
}

void accounts_free(struct accounts *accounts, const struct origin *origin, struct live_block *block)
{
    uint8_t heap = origin->heap;
    uint64_t address = block->address;

    if (!block->address) {
        if (!accounts->heaps[heap].sample_bytes)
            accounts->heaps[heap].earlier_frees++;
        return;
    }
    if (UNLIKELY(origin->detail & WIRE_BY_COLLECTOR))
        note_collected(accounts, block);
    uint8_t pool = accounts_key(accounts, block)->pool;
    uint64_t size = block->size;
    free_block(accounts, heap, block);
    /* A pool's backing was freed from outside the pool's hooks: its free was inlined, or its arena was destroyed. */
    if (UNLIKELY(pool && origin->backed_heap != pool + 1))
        accounts_free_range(accounts, pool, address, size);
}

struct release accounts_begin_release(struct accounts *accounts, uint8_t heap, uint64_t address)
{
    if (accounts->heaps[heap].traits.holds_ranges)
        return (struct release){.earlier_blocks = accounts->mappings.added};
    struct live_block *block = live_set_slot(&accounts->states[heap].blocks, address);
    if (block->address)
        block->releasing = true;
    return (struct release){.earlier_blocks = accounts->chunk.now.blocks, .is_known = block->address != 0};
}

void accounts_finish_release(struct accounts *accounts, struct release release, uint8_t heap, uint64_t address,
                             bool released)
{
    struct live_block *block = live_set_slot(&accounts->states[heap].blocks, address);

    if (released && !release.is_known && !accounts->heaps[heap].sample_bytes)
        accounts->heaps[heap].earlier_frees++;
    if (!block->address || block->number >= release.earlier_blocks)
        return;
    if (released)
        free_block(accounts, heap, block);
    else
        block->releasing = false;
}

struct block_notes *accounts_notes(struct accounts *accounts, uint8_t heap)
{
    if (!accounts->states[heap].notes)
        accounts->states[heap].notes = block_notes_create();
    accounts->has_notes = true;
    return accounts->states[heap].notes;
}

void accounts_begin_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena)
{
    address_list members = {0};

    block_notes_list_arena(accounts_notes(accounts, heap), arena, &members);
    VECTOR_EACH (address, &members)
        live_set_slot(&accounts->states[heap].blocks, *address)->releasing = true;
    VECTOR_FREE(&members);
}

/* A block without `releasing` was allocated after the release, in a new arena that has the destroyed one's index. */
void accounts_finish_arena_release(struct accounts *accounts, uint8_t heap, uint32_t arena, bool released)
{
    address_list members = {0};

    block_notes_list_arena(accounts_notes(accounts, heap), arena, &members);
    VECTOR_EACH (address, &members) {
        struct live_block *block = live_set_slot(&accounts->states[heap].blocks, *address);
        bool is_gone = released && block->address && block->releasing;

        block->releasing = false;
        if (is_gone)
            accounts_free(accounts, &(struct origin){.heap = heap}, block);
    }
    VECTOR_FREE(&members);
}

struct unmapping {
    struct accounts *accounts;
    uint8_t backed_heap;
    bool of_file;
};

static void count_unmapping(void *context, const struct live_block *block, uint64_t start, uint64_t released, bool gone)
{
    struct unmapping *unmapping = context;
    struct accounts *accounts = unmapping->accounts;

    if (block->counter_set >= BACKING_COUNTER_SET) {
        change_reserved(accounts, (uint8_t)(block->counter_set - BACKING_COUNTER_SET), -released);
        return;
    }
    struct counter_set_key key = *accounts_key(accounts, block);
    unmapping->of_file |= key.of_file;
    count_release(accounts, HEAP_MMAP, block, released, gone);
    if (key.pool && unmapping->backed_heap != key.pool + 1)
        accounts_free_range(accounts, key.pool, start, released);
}

bool accounts_unmap(struct accounts *accounts, struct release release, uint8_t backed_heap, uint64_t address,
                    uint64_t size)
{
    struct unmapping unmapping = {accounts, backed_heap, false};

    mappings_remove(&accounts->mappings, address, size, release.earlier_blocks, count_unmapping, &unmapping);
    return unmapping.of_file;
}

void accounts_map(struct accounts *accounts, const struct origin *origin, uint64_t address, uint64_t size, bool of_file)
{
    struct live_block block = {
        .address = address, .size = size, .counter_set = BACKING_COUNTER_SET + origin->backed_heap - 1};

    /* MAP_FIXED replaces what was there, and so does a mapping that is recorded before another thread's munmap. */
    accounts_unmap(accounts, (struct release){.earlier_blocks = UINT64_MAX}, origin->backed_heap, address, size);
    if (origin->backed_heap && heap_state_is_allocator(&accounts->states[origin->backed_heap - 1]))
        change_reserved(accounts, origin->backed_heap - 1, size);
    else
        count_allocation(accounts, &block, origin, address, size,
                         counter_table_find(&accounts->counters, origin, size, of_file), false);
    mappings_add(&accounts->mappings, &block);
}

uint64_t accounts_save(struct accounts *accounts, struct batch *batch)
{
    failures_save(&accounts->failures, accounts->heaps, batch);
    add_timeline_points(accounts);
    batch_put_event_chunk(&accounts->history, accounts->process_id, &accounts->chunk);
    buffer_put(&batch->bytes, accounts->history.bytes.items, accounts->history.bytes.count);
    batch_deinit(&accounts->history);
    usage_sampler_save(&accounts->usage_sampler, &accounts->counters, accounts->ms, batch);
    for (size_t heap = 0; heap < accounts->heap_count; heap++) {
        live_set_trim(&accounts->states[heap].blocks);
        batch_put_heap(batch, &accounts->heaps[heap]);
    }
    counter_table_save(&accounts->counters, accounts->heaps, batch);
    collections_save(&accounts->collections, accounts->heaps, batch);
    return accounts->chunk.now.events;
}
