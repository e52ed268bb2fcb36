#include "daemon/decode/decoder.h"

#include "daemon/decode/queue.h"
#include "daemon/decode/worker_calls.h"

/* The words that follow the stamp of a call. */
enum { ADDRESS, SIZE, FRAMES };

/* One record, without its stamp. */
struct record {
    union wire_header header;
    const uint64_t *body;
    uint32_t words; /* in the body */
};

/* The releases that a thread has begun. They nest: Python's realloc calls malloc's, which calls mremap. So there is one
 * for each of the first heaps, one for a named heap, and one for a named heap that another heap's allocator calls. */
struct open_releases {
    struct release releases[HEAP_COUNT + 2];
    bool unmapped_file; /* what the thread last unmapped was of a file, and so is the mapping that mremap moves */
};

struct decoder {
    struct traced_process *process;
    struct accounts *accounts;
    struct heap_errors *errors;
    struct timebase timebase;
    uint64_t end_of_ms; /* the first stamp that is later than the millisecond which the accounts are at */
    struct queue queue;
    VECTOR(struct open_releases) open_releases; /* by thread number */
    struct worker_calls worker_calls;
    struct note_decoder notes;
};

struct decoder *decoder_create(const struct decoder_links *links)
{
    struct decoder *decoder = memory_allocate(1, sizeof *decoder);

    decoder->process = links->process;
    decoder->accounts = links->accounts;
    decoder->errors = links->errors;
    decoder->worker_calls.resolver = &links->process->stacks;
    decoder->notes.to = *links;
    decoder->notes.patcher = (struct patcher){
        .planner = links->planner, .process = links->process, .accounts = links->accounts, .rows = links->rows};
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    VECTOR_FREE(&decoder->open_releases);
    worker_calls_deinit(&decoder->worker_calls);
    patcher_deinit(&decoder->notes.patcher);
    free(decoder);
}

static inline void apply_free(struct accounts *accounts, struct heap_errors *errors, const struct queued_call *call)
{
    struct live_block *block = live_set_slot(&accounts->states[call->origin.heap].blocks, call->address);

    heap_errors_note_free(errors, &call->origin, call->address, call->free_site, block);
    call->ring->latest_counter_set = block->address ? block->counter_set + 1 : 0;
    accounts->thread = call->origin.thread;
    accounts_free(accounts, &call->origin, block);
}

/* Hands the queued calls to the accounts, in their order. */
static NOINLINE void empty_queue(struct decoder *decoder)
{
    struct queue *queue = &decoder->queue;
    struct accounts *accounts = decoder->accounts;

    for (uint32_t index = 0; index < queue->allocation_count; index++) {
        struct queued_call *call = queue->allocations[index];

        call->counter_set = counter_table_find(&accounts->counters, &call->origin, call->size, false);
    }
    /* The block in the first slot that a free searches is usually the one that it frees. */
    for (uint32_t index = 0; index < queue->free_count && accounts->counters.count; index++)
        counter_table_prefetch(&accounts->counters, queue->freed[index]->counter_set);
    for (const struct queued_call *call = queue->calls; call < queue->calls + queue->count; call++) {
        if (call->is_free) {
            apply_free(accounts, decoder->errors, call);
        } else {
            accounts_allocate(accounts, &call->origin, call->address, call->size, call->counter_set);
            call->ring->latest_counter_set = call->counter_set + 1;
        }
    }
    queue->count = queue->allocation_count = queue->free_count = 0;
}

static inline struct record record_at(const uint64_t *start)
{
    union wire_header header = {.word = *start};

    return (struct record){header, start + WIRE_PREFIX_WORDS, header.words - WIRE_PREFIX_WORDS};
}

/* Reads the stack that begins at word `first` of the body, and fills in who made the call. */
static inline bool read_origin(struct decoder *decoder, struct ring *ring, struct record record, uint32_t first,
                               struct origin *origin)
{
    union wire_header header = record.header;

    if (record.words < first || !ring->thread ||
        !stack_resolver_follow(&decoder->process->stacks, &ring->path, header.kept, record.body + first,
                               record.words - first))
        return false;
    *origin = (struct origin){ring->path.parts[ring->path.depth].id, ring->thread, header.heap, header.backed_heap,
                              header.detail};
    return true;
}

/* Puts a worker thread's stack beneath the line of Python that it works for. Under --sample most calls are not
 * recorded, so a worker would get the line of an earlier call. */
static inline void infer_python_caller(struct decoder *decoder, struct origin *origin)
{
    const struct traced_process *process = decoder->process;

    if (!process->flags.has_python || !origin->stack_id || process->row.sample_bytes)
        return;
    int32_t tid = threads_get(&process->threads, origin->thread)->tid;
    struct worker_event event = {origin->stack_id, origin->thread, tid, tid == process->own_pid, decoder->accounts->ms};
    origin->stack_id = worker_calls_attribute(&decoder->worker_calls, event);
}

static inline bool names_heap_of_blocks(const struct accounts *accounts, union wire_header header)
{
    return accounts->is_heap_of_blocks[header.heap] && header.backed_heap <= accounts->heap_count;
}

/* A free or a release has either a whole stack, or only its caller's address. */
ALWAYS_INLINE bool read_free_site(struct decoder *decoder, struct ring *ring, struct record record,
                                  struct origin *origin, uint64_t *free_site)
{
    union wire_header header = record.header;

    if (UNLIKELY(header.detail & WIRE_WITH_STACK)) {
        if (!read_origin(decoder, ring, record, 1, origin))
            return false;
        *free_site = FREE_SITE_IS_STACK | origin->stack_id;
        return true;
    }
    if (record.words != 2 || !ring->thread)
        return false;
    *origin = (struct origin){0, ring->thread, header.heap, header.backed_heap, header.detail};
    *free_site = record.body[1] & ~FREE_SITE_IS_STACK;
    return true;
}

static inline bool decode_free(struct decoder *decoder, struct ring *ring, struct record record)
{
    struct queued_call *call = queue_next(&decoder->queue);

    if (!names_heap_of_blocks(decoder->accounts, record.header) ||
        !read_free_site(decoder, ring, record, &call->origin, &call->free_site))
        return false;
    queue_add_free(&decoder->queue, decoder->accounts, ring, record.body[ADDRESS]);
    return true;
}

static inline bool decode_allocation(struct decoder *decoder, struct ring *ring, struct record record)
{
    struct accounts *accounts = decoder->accounts;
    struct origin *origin = &queue_next(&decoder->queue)->origin;
    const uint64_t *body = record.body;

    if (!names_heap_of_blocks(accounts, record.header) || !read_origin(decoder, ring, record, FRAMES, origin))
        return false;
    threads_get(&decoder->process->threads, ring->thread)->is_moving_block = false;
    if (!body[ADDRESS])
        return true;
    infer_python_caller(decoder, origin);
    if (UNLIKELY(accounts->failures.open.count != 0))
        failures_note_success(&accounts->failures,
                              &(struct memory_request){origin, &ring->path, body[SIZE], accounts->ms});
    if (UNLIKELY(body[SIZE] == WIRE_SIZE_OF_BACKING)) {
        empty_queue(decoder);
        ring->latest_counter_set = accounts_allocate_backing(accounts, origin, body[ADDRESS]) + 1;
    } else {
        queue_add_allocation(&decoder->queue, accounts, ring, body[ADDRESS], body[SIZE]);
    }
    return true;
}

/* The start of a realloc, mremap or munmap, or its outcome. */
static bool decode_release(struct decoder *decoder, struct ring *ring, struct record record)
{
    struct accounts *accounts = decoder->accounts;
    union wire_header header = record.header;
    const uint64_t *body = record.body;
    struct origin origin = {0};
    uint64_t free_site = 0;

    if (!ring->thread || header.heap >= accounts->heap_count)
        return false;
    if (header.type == WIRE_RELEASE ? !read_free_site(decoder, ring, record, &origin, &free_site)
                                    : record.words != (header.type == WIRE_UNMAPPED ? 2 : 1))
        return false;
    const struct heap_row *heap = &accounts->heaps[header.heap];
    if (header.type == WIRE_RELEASE && !heap->traits.holds_ranges)
        heap_errors_note_free(decoder->errors, &origin, body[ADDRESS], free_site,
                              live_set_slot(&accounts->states[header.heap].blocks, body[ADDRESS]));
    accounts->thread = ring->thread;
    /* The allocation that would end a sampled block's move is seldom recorded, and no scan reads such a block. An
     * mremap is a move only as a part of a realloc. */
    if (!heap->sample_bytes && (header.type == WIRE_KEPT || !heap->traits.holds_ranges))
        threads_get(&decoder->process->threads, ring->thread)->is_moving_block = header.type != WIRE_KEPT;
    struct open_releases *open = VECTOR_AT(&decoder->open_releases, ring->thread);
    size_t named_heap_index = header.backed_heap ? HEAP_COUNT + 1 : HEAP_COUNT;
    struct release *release = &open->releases[header.heap < HEAP_COUNT ? header.heap : named_heap_index];
    if (header.type == WIRE_RELEASE)
        *release = accounts_begin_release(accounts, header.heap, body[ADDRESS]);
    else if (header.type == WIRE_UNMAPPED)
        open->unmapped_file = accounts_unmap(accounts, *release, header.backed_heap, body[ADDRESS], body[SIZE]);
    else
        accounts_finish_release(accounts, *release, header.heap, body[ADDRESS], header.type == WIRE_RELEASED);
    return true;
}

static bool decode_mapping(struct decoder *decoder, struct ring *ring, struct record record)
{
    struct accounts *accounts = decoder->accounts;
    enum wire_mapping kind = record.header.heap;
    const uint64_t *body = record.body;
    struct origin origin = {.thread = ring->thread, .backed_heap = record.header.backed_heap};
    bool has_stack = record.words > FRAMES || record.header.kept;

    if (record.words < FRAMES || !ring->thread || origin.backed_heap > accounts->heap_count ||
        (has_stack && !read_origin(decoder, ring, record, FRAMES, &origin)))
        return false;
    origin.heap = HEAP_MMAP;
    infer_python_caller(decoder, &origin);
    if (has_stack)
        failures_note_success(&accounts->failures,
                              &(struct memory_request){&origin, &ring->path, body[SIZE], accounts->ms});
    bool is_of_file = kind == WIRE_MAPPING_OF_FILE ||
                      (kind == WIRE_MAPPING_MOVED && VECTOR_AT(&decoder->open_releases, ring->thread)->unmapped_file);
    accounts_map(accounts, &origin, body[ADDRESS], body[SIZE], is_of_file);
    return true;
}

static bool decode_heap_event(struct decoder *decoder, const struct ring *ring, struct record record)
{
    enum { ARENA, ARENA_BLOCK, WAS_RELEASED = 1, MOST_ARENAS = 4096 };
    struct accounts *accounts = decoder->accounts;
    const uint64_t *body = record.body;
    uint8_t heap = record.header.heap;

    if (record.words != 2 || !ring->thread || !names_heap_of_blocks(accounts, record.header))
        return false;
    uint32_t arena = body[ARENA] < MOST_ARENAS ? (uint32_t)body[ARENA] + 1 : 0;
    const struct live_block *block = NULL;
    accounts->thread = ring->thread;
    switch (record.header.detail) {
    case WIRE_EVENT_USABLE_SIZE:
        block = live_set_slot(&accounts->states[heap].blocks, body[ADDRESS]);
        if (block->address)
            block_notes_set_usable_size(accounts_notes(accounts, heap), block, body[SIZE]);
        return true;
    case WIRE_EVENT_RANGE_FREED:
        accounts_free_range(accounts, heap, body[ADDRESS], body[SIZE]);
        return true;
    case WIRE_EVENT_BLOCK_ARENA:
        block = live_set_slot(&accounts->states[heap].blocks, body[ARENA_BLOCK]);
        if (block->address)
            block_notes_set_arena(accounts_notes(accounts, heap), block->address, arena);
        return true;
    case WIRE_EVENT_THREAD_ARENA:
        block_notes_bind_thread(accounts_notes(accounts, heap), ring->thread, arena);
        return true;
    case WIRE_EVENT_ARENA_RELEASE:
        accounts_begin_arena_release(accounts, heap, arena);
        return true;
    case WIRE_EVENT_ARENA_RELEASED:
        accounts_finish_arena_release(accounts, heap, arena, body[WAS_RELEASED]);
        return true;
    case WIRE_EVENT_UNFOLLOWED:
        accounts_doubt_heap(accounts, accounts->heaps[heap].name);
        warnings_add(&decoder->process->warnings, false,
                     "the heap %s is not judged for leaks or bad frees: its allocator may have freed blocks in bulk, "
                     "and was linked without the function that tells which; link it without --gc-sections",
                     accounts->heaps[heap].name);
        return true;
    default:
        return false;
    }
}

/* Every record but an allocation or a free. It is not inlined, to keep the loop for those two small. */
static NOINLINE bool decode_other(struct decoder *decoder, struct ring *ring, const uint64_t *start)
{
    struct record record = record_at(start);
    union wire_header header = record.header;
    struct accounts *accounts = decoder->accounts;
    const uint64_t *body = record.body;
    struct origin origin;

    empty_queue(decoder);
    switch (header.type) {
    case WIRE_MAP:
        return decode_mapping(decoder, ring, record);
    case WIRE_RELEASE:
    case WIRE_RELEASED:
    case WIRE_KEPT:
    case WIRE_UNMAPPED:
        return decode_release(decoder, ring, record);
    case WIRE_HEAP_EVENT:
        return decode_heap_event(decoder, ring, record);
    case WIRE_RESERVED:
        if (record.words != 1 || !names_heap_of_blocks(accounts, header))
            return false;
        accounts_set_reserved(accounts, header.heap, body[0]);
        return true;
    case WIRE_TIMING:
        if (record.words == 1 && ring->latest_counter_set)
            accounts_add_time(accounts, ring->latest_counter_set - 1,
                              timebase_nanoseconds(&decoder->timebase, body[0]));
        return record.words == 1;
    case WIRE_DAMAGE:
        if (!read_origin(decoder, ring, record, FRAMES, &origin))
            return false;
        heap_errors_note_damage(decoder->errors, header.detail, body[ADDRESS], (int64_t)body[1], origin.stack_id);
        return true;
    case WIRE_WAIT:
        if (!read_origin(decoder, ring, record, 0, &origin))
            return false;
        infer_python_caller(decoder, &origin);
        return true;
    case WIRE_FAILURE:
        if (header.heap >= accounts->heap_count || header.backed_heap > accounts->heap_count ||
            !read_origin(decoder, ring, record, 1, &origin))
            return false;
        infer_python_caller(decoder, &origin);
        failures_add(&accounts->failures, &(struct memory_request){&origin, &ring->path, body[0], accounts->ms},
                     accounts->states[origin.heap].kind == WIRE_KIND_POOL);
        return true;
    case WIRE_STACK:
        if (!read_origin(decoder, ring, record, 0, &origin))
            return false;
        threads_get(&decoder->process->threads, ring->thread)->loader_stack_id = origin.stack_id;
        return true;
    default:
        return notes_decode(&decoder->notes, ring, header, cursor_over(body, record.words * sizeof *body));
    }
}

static NOINLINE void advance_time(struct decoder *decoder, uint64_t stamp)
{
    empty_queue(decoder);
    accounts_advance(decoder->accounts, timebase_ms(&decoder->timebase, stamp));
    decoder->end_of_ms = timebase_end_of_ms(&decoder->timebase, decoder->accounts->ms);
}

/* A ring_handler. */
static bool decode_ring(void *context, struct ring *ring, uint64_t last_stamp)
{
    struct decoder *decoder = context;
    const uint64_t *next = ring->words.items + ring->next;
    const uint64_t *end = ring->words.items + ring->words.count;

    do {
        union wire_header header = {.word = next[0]};
        bool is_sound = false;

        if (header.words < WIRE_PREFIX_WORDS || header.words > end - next)
            return false;
        if (UNLIKELY(next[RECORD_STAMP] >= decoder->end_of_ms))
            advance_time(decoder, next[RECORD_STAMP]);
        if (header.type == WIRE_FREE)
            is_sound = decode_free(decoder, ring, record_at(next));
        else if (header.type == WIRE_ALLOCATE)
            is_sound = decode_allocation(decoder, ring, record_at(next));
        else
            is_sound = decode_other(decoder, ring, next);
        if (!is_sound)
            return false;
        if (decoder->queue.count == QUEUE_LENGTH)
            empty_queue(decoder);
        next += header.words;
    } while (end - next >= WIRE_PREFIX_WORDS && next[RECORD_STAMP] <= last_stamp);
    ring->next = (size_t)(next - ring->words.items);
    return true;
}

bool decoder_run(struct decoder *decoder, struct rings *rings, uint64_t last_stamp, struct timebase timebase)
{
    decoder->timebase = timebase;
    decoder->end_of_ms = 0;
    bool is_sound = rings_merge(rings, last_stamp, decode_ring, decoder);
    empty_queue(decoder);
    if (traced_process_shares_pids(decoder->process))
        worker_calls_look_at_callers(&decoder->worker_calls, decoder->process->row.pid);
    return is_sound;
}
