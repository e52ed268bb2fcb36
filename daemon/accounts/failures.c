#include "daemon/accounts/failures.h"

enum {
    MOST_COUNTERS = 256, /* past this, the last counter is reused, so that the latest failure is always known */
    OPEN_REQUESTS = 4,
    OPEN_MS = 5000,
    SUBSTITUTE_SHARE = 16, /* a block of at least 1/16 of the failed size counts as a fallback */
    /* A smaller block is no fallback: it may be for the message that reports the failure. */
    SMALLEST_SUBSTITUTE = 1 << 16,
    NEAR_FRAMES = 3, /* two stacks are in the same code if they differ in no more than these */
};

struct failure_counter {
    struct failure_row row; /* with the open failures in its count; its number is 0 until it is saved */
    uint64_t key;
    uint32_t thread;
    uint64_t largest_recovered;
    uint64_t largest_unrecovered;
    bool has_changed;

    uint64_t open_count;
    uint64_t largest_open;
    /* These are about the latest of the open failures. */
    uint64_t size;
    uint32_t caller_id; /* its stack, less the near frames */
    uint32_t requests_since;
    bool is_nested;
    bool is_pool_full; /* a pool refused, though nothing beneath it had failed */
};

static uint32_t find_caller(const struct stack_path *path)
{
    return path->parts ? path->parts[path->depth - MIN(path->depth, NEAR_FRAMES)].id : 0;
}

enum outcome { OUTCOME_UNRECOVERED, OUTCOME_RECOVERED };

static void settle(struct failures *failures, struct failure_counter *counter, enum outcome outcome)
{
    if (outcome == OUTCOME_RECOVERED) {
        counter->row.recovered += counter->open_count;
        counter->largest_recovered = MAX(counter->largest_recovered, counter->largest_open);
        counter->has_changed = true;
        failures->has_unsaved = true;
    } else {
        counter->largest_unrecovered = MAX(counter->largest_unrecovered, counter->largest_open);
    }
    counter->open_count = 0;
    counter->largest_open = 0;
}

static void forget_settled(struct failures *failures)
{
    VECTOR_KEEP_IF(index, &failures->open, failures->counters.items[*index].open_count);
}

/* A function that fails because its own requests did is one failure, with its own size and stack. Returns whether
 * there were any. */
static bool withdraw_nested(struct failures *failures, const struct origin *origin)
{
    size_t open_before = failures->open.count;

    VECTOR_EACH (index, &failures->open) {
        struct failure_counter *counter = &failures->counters.items[*index];

        if (!counter->is_nested || counter->thread != origin->thread || counter->row.heap != origin->heap)
            continue;
        counter->row.count -= counter->open_count;
        counter->open_count = 0;
        counter->largest_open = 0;
        counter->has_changed = true;
    }
    forget_settled(failures);
    return failures->open.count < open_before;
}

static uint32_t find_counter(struct failures *failures, const struct origin *origin)
{
    bool is_reservation = origin->detail == WIRE_FAILED_RESERVATION;
    uint64_t key = map_key_of_pair(origin->stack_id, origin->thread << 1 | is_reservation);
    uint32_t number = map_get(&failures->numbers, key);

    if (number)
        return number - 1;
    if (failures->counters.count < MOST_COUNTERS) {
        VECTOR_ADD(&failures->counters);
        failures->has_new_stack = true;
    } else {
        map_remove(&failures->numbers, failures->counters.items[MOST_COUNTERS - 1].key);
    }
    number = (uint32_t)failures->counters.count;
    struct failure_counter *counter = &failures->counters.items[number - 1];
    *counter = (struct failure_counter){
        .row = {.number = counter->row.number, .stack_id = origin->stack_id, .is_reservation = is_reservation},
        .key = key,
        .thread = origin->thread};
    forget_settled(failures);
    map_put(&failures->numbers, key, number);
    return number - 1;
}

void failures_add(struct failures *failures, const struct memory_request *request, bool is_of_pool)
{
    const struct origin *origin = request->origin;
    bool had_nested = origin->backed_heap != origin->heap + 1 && withdraw_nested(failures, origin);
    uint32_t index = find_counter(failures, origin);
    struct failure_counter *counter = &failures->counters.items[index];

    if (!counter->open_count)
        *VECTOR_ADD(&failures->open) = index;
    counter->row.heap = origin->backed_heap ? origin->backed_heap - 1U : origin->heap;
    counter->row.count++;
    counter->row.ms = request->ms;
    counter->open_count++;
    counter->largest_open = MAX(counter->largest_open, request->size);
    counter->size = request->size;
    counter->caller_id = find_caller(request->path);
    counter->requests_since = 0;
    counter->is_nested = origin->backed_heap;
    counter->is_pool_full = !origin->backed_heap && !had_nested && is_of_pool;
    counter->has_changed = true;
    failures->has_unsaved = true;
}

/* Getting as much from the same allocator later is no fallback: the program was out of memory until it freed some. */
static bool makes_up_for(const struct failure_counter *counter, const struct memory_request *request)
{
    uint64_t size = request->size;

    if (size < counter->size && size >= MAX(counter->size / SUBSTITUTE_SHARE, SMALLEST_SUBSTITUTE))
        return true;
    if (counter->requests_since)
        return false;
    if (counter->is_pool_full)
        return size >= counter->size;
    /* Code that fails to map a range and at once maps another has fallen back, however much smaller that is. */
    return request->origin->heap == HEAP_MMAP && counter->row.heap == HEAP_MMAP &&
           counter->caller_id == find_caller(request->path);
}

void failures_note_success(struct failures *failures, const struct memory_request *request)
{
    bool has_recovered = false;

    VECTOR_EACH (index, &failures->open) {
        struct failure_counter *counter = &failures->counters.items[*index];

        if (request->ms - counter->row.ms > OPEN_MS)
            settle(failures, counter, OUTCOME_UNRECOVERED);
        else if (counter->thread == request->origin->thread)
            has_recovered |= makes_up_for(counter, request);
    }
    /* The earlier steps of a search for a size that fits may have had other stacks. */
    VECTOR_EACH (index, &failures->open) {
        struct failure_counter *counter = &failures->counters.items[*index];

        if (counter->thread != request->origin->thread)
            continue;
        if (has_recovered)
            settle(failures, counter, OUTCOME_RECOVERED);
        else if (++counter->requests_since == OPEN_REQUESTS)
            settle(failures, counter, OUTCOME_UNRECOVERED);
    }
    forget_settled(failures);
}

void failures_save(struct failures *failures, const struct heap_row *heaps, struct batch *batch)
{
    VECTOR_EACH (counter, &failures->counters) {
        struct failure_row *row = &counter->row;

        if (!counter->has_changed || (!row->count && !row->number))
            continue;
        if (!row->number)
            row->number = ++failures->saved_count;
        row->bytes = row->count > row->recovered ? MAX(counter->largest_unrecovered, counter->largest_open)
                                                 : counter->largest_recovered;
        batch_put_failure(batch, &heaps[row->heap], row);
        counter->has_changed = false;
    }
    failures->has_unsaved = false;
    failures->has_new_stack = false;
}

void failures_deinit(struct failures *failures)
{
    VECTOR_FREE(&failures->counters);
    VECTOR_FREE(&failures->open);
    map_deinit(&failures->numbers);
}
