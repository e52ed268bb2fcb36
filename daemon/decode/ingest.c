#include "daemon/decode/ingest.h"

/* The words that follow a record's stamp. */
enum { ADDRESS, SIZE, FRAMES };

static inline bool follow_stack(struct ingest *ingest, struct ring *ring, union wire_header header,
                                const uint64_t *frames, uint32_t count, struct origin *origin)
{
    if (!ring->thread || !address_space_follow(&ingest->space, &ring->path, header.kept, frames, count))
        return false;
    *origin = (struct origin){ring->path.parts[ring->path.depth].id, ring->thread, header.heap, header.backed_heap,
                              header.detail};
    return true;
}

/* A sample misses most calls, so their workers would get the lines of earlier ones. */
static inline void infer_python_caller(struct ingest *ingest, struct origin *origin)
{
    if (!ingest->has_python || !origin->stack_id || ingest->process.sample_bytes)
        return;
    int32_t tid = ingest->threads.items[origin->thread - 1].tid;
    struct worker_event event = {origin->stack_id, origin->thread, tid, tid == ingest->own_pid, ingest->accounts.ms};
    origin->stack_id = worker_calls_attribute(&ingest->worker_calls, event);
}

static inline bool has_heaps(const struct ingest *ingest, union wire_header header)
{
    return header.heap < ingest->accounts.heap_count && header.heap != HEAP_MMAP &&
           header.backed_heap <= ingest->accounts.heap_count;
}

/* For a free, and for a release. */
static inline __attribute__((always_inline)) bool read_free_site(struct ingest *ingest, struct ring *ring,
                                                                 union wire_header header, const uint64_t *body,
                                                                 uint32_t words, struct origin *origin,
                                                                 uint64_t *free_site)
{
    if (__builtin_expect(header.detail & WIRE_WITH_STACK, 0)) {
        if (!words || !follow_stack(ingest, ring, header, body + 1, words - 1, origin))
            return false;
        *free_site = FREE_SITE_IS_STACK | origin->stack_id;
        return true;
    }
    if (words != 2 || !ring->thread)
        return false;
    *origin = (struct origin){0, ring->thread, header.heap, header.backed_heap, header.detail};
    *free_site = body[1] & ~FREE_SITE_IS_STACK;
    return true;
}

static inline bool ingest_free(struct ingest *ingest, struct ring *ring, union wire_header header, const uint64_t *body,
                               uint32_t words)
{
    struct queued_call *call = queue_next(&ingest->queue);

    if (!has_heaps(ingest, header) ||
        !read_free_site(ingest, ring, header, body, words, &call->origin, &call->free_site))
        return false;
    queue_add_free(&ingest->queue, &ingest->accounts, ring, body[ADDRESS]);
    return true;
}

static inline bool ingest_allocation(struct ingest *ingest, struct ring *ring, union wire_header header,
                                     const uint64_t *body, uint32_t words)
{
    struct origin *origin = &queue_next(&ingest->queue)->origin;

    if (words < FRAMES || !has_heaps(ingest, header) ||
        !follow_stack(ingest, ring, header, body + FRAMES, words - FRAMES, origin))
        return false;
    ingest->threads.items[ring->thread - 1].is_moving_block = false;
    if (!body[ADDRESS])
        return true;
    infer_python_caller(ingest, origin);
    if (__builtin_expect(ingest->failures.open.count != 0, 0))
        failures_note_success(&ingest->failures, &ingest->accounts, ring, header.heap, body[SIZE]);
    if (__builtin_expect(body[SIZE] == WIRE_SIZE_OF_BACKING, 0)) {
        queue_empty(ingest);
        ring->latest_counter_set = accounts_allocate_backing(&ingest->accounts, origin, body[ADDRESS]) + 1;
    } else {
        queue_add_allocation(&ingest->queue, &ingest->accounts, ring, body[ADDRESS], body[SIZE]);
    }
    return true;
}

static bool ingest_release(struct ingest *ingest, struct ring *ring, union wire_header header, const uint64_t *body,
                           uint32_t words)
{
    struct origin origin = {0};
    uint64_t free_site = 0;

    if (!ring->thread || header.heap >= ingest->accounts.heap_count ||
        (header.type == WIRE_RELEASE ? !read_free_site(ingest, ring, header, body, words, &origin, &free_site)
                                     : words != (header.type == WIRE_UNMAPPED ? 2 : 1)))
        return false;
    if (header.type == WIRE_RELEASE && header.heap != HEAP_MMAP)
        misuse_note_free(&ingest->misuse, ingest, &origin, body[ADDRESS], free_site,
                         live_set_slot(&ingest->accounts.states[header.heap].blocks, body[ADDRESS]));
    ingest->accounts.thread = ring->thread;
    /* Python's realloc calls malloc's, which calls mremap. */
    struct known_thread *thread = &ingest->threads.items[ring->thread - 1];
    struct release *release =
        &thread->releases[header.heap < HEAP_COUNT ? header.heap : HEAP_COUNT + (header.backed_heap != 0)];
    /* A sampled block is seldom followed by the allocation that would end its move, and no scan reads it. */
    if (!ingest->accounts.heaps[header.heap].sample_bytes)
        thread->is_moving_block = header.type != WIRE_KEPT && (header.heap != HEAP_MMAP || thread->is_moving_block);
    if (header.type == WIRE_RELEASE)
        *release = accounts_begin_release(&ingest->accounts, header.heap, body[ADDRESS]);
    else if (header.type == WIRE_UNMAPPED)
        thread->unmapped_file =
            accounts_unmap(&ingest->accounts, *release, header.backed_heap, body[ADDRESS], body[SIZE]);
    else
        accounts_finish_release(&ingest->accounts, *release, header.heap, body[ADDRESS], header.type == WIRE_RELEASED);
    return true;
}

static bool ingest_mapping(struct ingest *ingest, struct ring *ring, union wire_header header, const uint64_t *body,
                           uint32_t words)
{
    struct origin origin = {.thread = ring->thread, .backed_heap = header.backed_heap};
    bool has_stack = words > FRAMES || header.kept;

    if (words < FRAMES || !ring->thread || header.backed_heap > ingest->accounts.heap_count ||
        (has_stack && !follow_stack(ingest, ring, header, body + FRAMES, words - FRAMES, &origin)))
        return false;
    origin.heap = HEAP_MMAP;
    infer_python_caller(ingest, &origin);
    if (has_stack)
        failures_note_success(&ingest->failures, &ingest->accounts, ring, HEAP_MMAP, body[SIZE]);
    accounts_map(&ingest->accounts, &origin, body[ADDRESS], body[SIZE],
                 header.heap == WIRE_MAPPING_MOVED ? ingest->threads.items[ring->thread - 1].unmapped_file
                                                   : header.heap == WIRE_MAPPING_OF_FILE);
    return true;
}

static void doubt_heap(struct ingest *ingest, uint8_t heap)
{
    const char *name = ingest->accounts.heaps[heap].name;

    accounts_doubt_heap(&ingest->accounts, name);
    ingest_warn(
        ingest, false,
        "the heap %s is not judged for leaks or bad frees: its allocator may have freed blocks in bulk, and was "
        "linked without the function that tells which; link it without --gc-sections",
        name);
}

static bool ingest_heap_event(struct ingest *ingest, const struct ring *ring, union wire_header header,
                              const uint64_t *body)
{
    enum { ARENA, ARENA_BLOCK, WAS_RELEASED = 1, MOST_ARENAS = 4096 };
    struct accounts *accounts = &ingest->accounts;
    struct live_set *blocks = &accounts->states[header.heap].blocks;
    uint32_t arena = body[ARENA] < MOST_ARENAS ? (uint32_t)body[ARENA] + 1 : 0;
    const struct live_block *block = NULL;

    accounts->thread = ring->thread;
    switch (header.detail) {
    case WIRE_EVENT_USABLE_SIZE:
        block = live_set_slot(blocks, body[ADDRESS]);
        if (block->address)
            block_notes_set_usable_size(accounts_notes(accounts, header.heap), block, body[SIZE]);
        return true;
    case WIRE_EVENT_RANGE_FREED:
        accounts_free_range(accounts, header.heap, body[ADDRESS], body[SIZE]);
        return true;
    case WIRE_EVENT_BLOCK_ARENA:
        block = live_set_slot(blocks, body[ARENA_BLOCK]);
        if (block->address)
            block_notes_set_arena(accounts_notes(accounts, header.heap), block->address, arena);
        return true;
    case WIRE_EVENT_THREAD_ARENA:
        block_notes_bind_thread(accounts_notes(accounts, header.heap), ring->thread, arena);
        return true;
    case WIRE_EVENT_ARENA_RELEASE:
        accounts_begin_arena_release(accounts, header.heap, arena);
        return true;
    case WIRE_EVENT_ARENA_RELEASED:
        accounts_finish_arena_release(accounts, header.heap, arena, body[WAS_RELEASED]);
        return true;
    case WIRE_EVENT_UNFOLLOWED:
        doubt_heap(ingest, header.heap);
        return true;
    default:
        return false;
    }
}

static __attribute__((noinline)) bool ingest_other(struct ingest *ingest, struct ring *ring, union wire_header header,
                                                   const uint64_t *body, uint32_t words)
{
    struct origin origin;

    queue_empty(ingest);
    switch (header.type) {
    case WIRE_MAP:
        return ingest_mapping(ingest, ring, header, body, words);
    case WIRE_RELEASE:
    case WIRE_RELEASED:
    case WIRE_KEPT:
    case WIRE_UNMAPPED:
        return ingest_release(ingest, ring, header, body, words);
    case WIRE_HEAP_EVENT:
        return words == 2 && ring->thread && has_heaps(ingest, header) && ingest_heap_event(ingest, ring, header, body);
    case WIRE_RESERVED:
        if (words != 1 || !has_heaps(ingest, header))
            return false;
        accounts_set_reserved(&ingest->accounts, header.heap, body[0]);
        return true;
    case WIRE_TIMING:
        if (words == 1 && ring->latest_counter_set)
            accounts_add_time(&ingest->accounts, ring->latest_counter_set - 1,
                              timebase_nanoseconds(&ingest->timebase, body[0]));
        return words == 1;
    case WIRE_DAMAGE:
        if (words < FRAMES || !follow_stack(ingest, ring, header, body + FRAMES, words - FRAMES, &origin))
            return false;
        misuse_note_damage(ingest, header.detail, body[ADDRESS], (int64_t)body[1], origin.stack_id);
        return true;
    case WIRE_WAIT:
        if (!follow_stack(ingest, ring, header, body, words, &origin))
            return false;
        infer_python_caller(ingest, &origin);
        return true;
    case WIRE_FAILURE:
        if (!words || header.heap >= ingest->accounts.heap_count || header.backed_heap > ingest->accounts.heap_count ||
            !follow_stack(ingest, ring, header, body + 1, words - 1, &origin))
            return false;
        infer_python_caller(ingest, &origin);
        failures_add(&ingest->failures, &ingest->accounts, ring, &origin, body[0]);
        return true;
    case WIRE_STACK:
        if (!follow_stack(ingest, ring, header, body, words, &origin))
            return false;
        ingest->threads.items[ring->thread - 1].loader_stack_id = origin.stack_id;
        return true;
    default:
        return ingest_note(ingest, ring, header, cursor_over(body, words * sizeof *body));
    }
}

static __attribute__((noinline)) void advance_time(struct ingest *ingest, uint64_t stamp)
{
    queue_empty(ingest);
    accounts_advance(&ingest->accounts, timebase_ms(&ingest->timebase, stamp));
    ingest->end_of_ms = timebase_end_of_ms(&ingest->timebase, ingest->accounts.ms);
}

static bool ingest_ring(void *context, struct ring *ring, uint64_t limit)
{
    struct ingest *ingest = context;
    const uint64_t *record = ring->words.items + ring->next;
    const uint64_t *end = ring->words.items + ring->words.count;

    do {
        union wire_header header = {.word = record[0]};

        if (header.words < WIRE_PREFIX_WORDS || header.words > end - record)
            return false;
        if (__builtin_expect(record[1] >= ingest->end_of_ms, 0))
            advance_time(ingest, record[1]);
        const uint64_t *body = record + WIRE_PREFIX_WORDS;
        uint32_t words = header.words - WIRE_PREFIX_WORDS;
        if (!(header.type == WIRE_FREE       ? ingest_free(ingest, ring, header, body, words)
              : header.type == WIRE_ALLOCATE ? ingest_allocation(ingest, ring, header, body, words)
                                             : ingest_other(ingest, ring, header, body, words)))
            return false;
        if (ingest->queue.count == QUEUE_LENGTH)
            queue_empty(ingest);
        record += header.words;
    } while (end - record >= WIRE_PREFIX_WORDS && record[1] <= limit);
    ring->next = (size_t)(record - ring->words.items);
    return true;
}

bool ingest_rings(struct ingest *ingest, struct rings *rings, uint64_t horizon)
{
    bool is_sound = rings_merge(rings, horizon, ingest_ring, ingest);

    queue_empty(ingest);
    /* In another PID namespace, its thread ids are not ours. */
    if (ingest->own_pid == ingest->process.pid)
        worker_calls_look_at_callers(&ingest->worker_calls, ingest->process.pid);
    return is_sound;
}
