#include "daemon/decode/misuse.h"

#include <inttypes.h>

#include "daemon/decode/ingest.h"

/* With --check, the ring must outlast the tracer's quarantine. */
enum { FIRST_RING_SIZE = 1 << 4, RING_SIZE = 1 << 12, CHECKED_RING_SIZE = 1 << 16, MAX_DISTINCT_ERRORS = 1000 };

/* The ring has not wrapped, so its entries keep their places. */
static void resize_ring(struct misuse *misuse, size_t size)
{
    free(misuse->buckets);
    misuse->buckets = NULL;
    misuse->indexed = 0;
    misuse->ring = memory_resize(misuse->ring, size, sizeof *misuse->ring);
    misuse->mask = size - 1;
    misuse->next_growth = size < (misuse->checks ? CHECKED_RING_SIZE : RING_SIZE) ? size : UINT64_MAX;
}

void misuse_start(struct misuse *misuse, bool checks)
{
    misuse->frees = 0;
    misuse->checks = checks;
    resize_ring(misuse, FIRST_RING_SIZE);
}

void misuse_grow_ring(struct misuse *misuse)
{
    resize_ring(misuse, 2 * (misuse->mask + 1));
}

void misuse_deinit(struct misuse *misuse)
{
    free(misuse->ring);
    free(misuse->buckets);
    interner_deinit(&misuse->keys);
    error_rows_deinit(&misuse->rows);
}

bool misuse_has_guards(const struct ingest *ingest)
{
    return ingest->misuse.checks && !ingest->attached && !ingest->allocator_binary_id;
}

/* A free of an unknown block proves nothing if allocations may have gone unseen. */
static bool is_watched(const struct ingest *ingest, enum heap_error kind)
{
    bool sees_all = !ingest->has_unseen_blocks && !ingest->has_lost && !ingest->misuse.misses_calls &&
                    !ingest->allocator_is_program && !ingest->accounts.states[HEAP_MALLOC].is_doubted;

    if (ingest->accounts.sample_bytes)
        return false;
    switch (kind) {
    case ERROR_DOUBLE_FREE:
        return sees_all;
    case ERROR_INVALID_FREE:
        return sees_all && ingest->process.origin == STARTED_BY_EXEC;
    case ERROR_MISMATCHED_FREE:
        return true;
    default:
        return misuse_has_guards(ingest);
    }
}

static uint64_t *bucket_of(const struct misuse *misuse, uint64_t address)
{
    return &misuse->buckets[(hash_integer(address) >> 32) & misuse->mask];
}

/* Returns the latest free of an address, or NULL. */
static struct freed_block *find_freed(struct misuse *misuse, uint64_t address)
{
    if (!misuse->buckets)
        misuse->buckets = memory_allocate(misuse->mask + 1, sizeof *misuse->buckets);
    if (misuse->frees - misuse->indexed > misuse->mask)
        misuse->indexed = misuse->frees - misuse->mask;
    while (misuse->indexed < misuse->frees) {
        struct freed_block *freed = &misuse->ring[misuse->indexed++ & misuse->mask];
        uint64_t *bucket = bucket_of(misuse, freed->address);

        freed->older = *bucket && misuse->indexed - *bucket <= misuse->mask ? (uint32_t)(misuse->indexed - *bucket) : 0;
        *bucket = misuse->indexed;
    }
    for (uint64_t count = *bucket_of(misuse, address); count && misuse->frees - count < misuse->mask;) {
        struct freed_block *freed = &misuse->ring[(count - 1) & misuse->mask];

        if (freed->address == address)
            return freed;
        count = freed->older ? count - freed->older : 0;
    }
    return NULL;
}

static uint32_t stack_of_free_site(struct ingest *ingest, uint64_t free_site)
{
    if (!free_site || free_site & FREE_SITE_IS_STACK)
        return (uint32_t)free_site;
    CLEANUP(stack_path_deinit) struct stack_path path = {0};
    address_space_follow(&ingest->space, &path, 0, &free_site, 1);
    return path.parts[path.depth].id;
}

static uint32_t stack_of_counter_set(const struct ingest *ingest, uint32_t counter_set)
{
    return accounts_counter_set(&ingest->accounts, counter_set)->key.stack_id;
}

static __attribute__((format(printf, 3, 4))) void add_error(struct ingest *ingest, struct error_row row,
                                                            const char *format, ...)
{
    struct misuse *misuse = &ingest->misuse;
    uint32_t key[] = {row.kind, row.stack_id, row.allocated_stack_id, row.freed_stack_id};
    va_list arguments;

    if (misuse->rows.count >= MAX_DISTINCT_ERRORS) {
        ingest_warn(ingest, false, "it has %d different heap errors, and later ones are not counted",
                    MAX_DISTINCT_ERRORS);
        return;
    }
    row.number = interner_add(&misuse->keys, key, sizeof key);
    if (row.number > misuse->rows.count) {
        row.process_id = ingest->process.id;
        row.ms = ingest->accounts.ms;
        va_start(arguments, format);
        row.detail = text_format_list(format, arguments);
        va_end(arguments);
        *VECTOR_ADD(&misuse->rows) = row;
    }
    misuse->rows.items[row.number - 1].count++;
    misuse->has_news = true;
}

/* Pools are left out: their frees often pass on what is not theirs, and their blocks are often made inline. */
static bool is_self_contained(const struct heap_state *heap)
{
    return heap->kind <= WIRE_KIND_ALLOCATOR && !heap->takes_from_malloc;
}

static struct error_row describe_mismatch(struct ingest *ingest, const struct live_block *block, uint64_t free_site)
{
    return (struct error_row){.kind = ERROR_MISMATCHED_FREE,
                              .address = block->address,
                              .stack_id = stack_of_free_site(ingest, free_site),
                              .allocated_stack_id = stack_of_counter_set(ingest, block->counter_set)};
}

static bool judge_heap(struct ingest *ingest, uint8_t heap, uint64_t address, uint64_t free_site)
{
    struct accounts *accounts = &ingest->accounts;

    for (size_t other = 0; other < accounts->heap_count; other++) {
        struct heap_state *state = &accounts->states[other];
        const struct live_block *block = state->blocks.count ? live_set_slot(&state->blocks, address) : NULL;

        if (!block || !block->address)
            continue;
        if (state->kind != WIRE_KIND_DECLARED && !state->takes_from_malloc && !state->is_doubted &&
            !accounts->states[heap].is_doubted)
            add_error(ingest, describe_mismatch(ingest, block, free_site),
                      "a block of %" PRIu64 " bytes from the heap %s was freed into the heap %s", block->size,
                      accounts->heaps[other].name, accounts->heaps[heap].name);
        return true;
    }
    return false;
}

static void judge_unknown_block(struct ingest *ingest, uint64_t address, uint64_t free_site)
{
    struct freed_block *freed = find_freed(&ingest->misuse, address);
    struct error_row row = {.kind = freed ? ERROR_DOUBLE_FREE : ERROR_INVALID_FREE, .address = address};

    if (freed)
        freed->freed_again = true;
    if (!is_watched(ingest, row.kind))
        return;
    row.stack_id = stack_of_free_site(ingest, free_site);
    if (!freed) {
        add_error(ingest, row,
                  "0x%" PRIx64 " was freed, but is no block: it was never allocated, or was freed long ago", address);
        return;
    }
    row.allocated_stack_id = stack_of_counter_set(ingest, freed->counter_set);
    row.freed_stack_id = stack_of_free_site(ingest, freed->free_site);
    add_error(ingest, row, "a block of %" PRIu64 " bytes was freed again", (uint64_t)freed->size);
}

void misuse_judge_free(struct ingest *ingest, const struct origin *origin, uint64_t address, uint64_t free_site,
                       const struct live_block *block)
{
    static const char *const makers[] = {"malloc", "new", "new[]", "an unknown form"};
    static const char *const releasers[] = {"free or realloc", "delete", "delete[]", "an unknown form"};

    if (ingest->accounts.sample_bytes)
        return;
    if (!block->address) {
        if (address && free_site &&
            (origin->heap == HEAP_MALLOC || is_self_contained(&ingest->accounts.states[origin->heap])) &&
            !judge_heap(ingest, origin->heap, address, free_site) && origin->heap == HEAP_MALLOC)
            judge_unknown_block(ingest, address, free_site);
        return;
    }
    /* A thread may have been inside `new` at the attach. And a module's own operators may make a block in one way and
     * leave it to the runtime's. */
    struct counter_set_key key = accounts_counter_set(&ingest->accounts, block->counter_set)->key;
    uint32_t thread_age_ms = block->allocated_ms - (uint32_t)ingest->threads.items[key.thread - 1].started_ms;
    bool may_be_new = ingest->attached && block->form == WIRE_FORM_MALLOC && thread_age_ms <= 1;
    if (!may_be_new && !origin->backed_heap && !key.pool)
        add_error(ingest, describe_mismatch(ingest, block, free_site),
                  "a block of %" PRIu64 " bytes from %s was given to %s", block->size, makers[block->form],
                  releasers[origin->detail >> WIRE_FORM_SHIFT]);
}

void misuse_note_damage(struct ingest *ingest, enum wire_damage damage, uint64_t address, int64_t offset,
                        uint32_t stack_id)
{
    const struct live_block *live = live_set_slot(&ingest->accounts.states[HEAP_MALLOC].blocks, address);
    const struct freed_block *freed = live->address && !live->releasing ? NULL : find_freed(&ingest->misuse, address);
    struct error_row row = {
        .kind = damage == WIRE_DAMAGE_AFTER   ? ERROR_OVERFLOW
                : damage == WIRE_DAMAGE_FREED ? ERROR_WRITE_AFTER_FREE
                                              : ERROR_UNDERFLOW,
        .stack_id = stack_id,
        .address = address,
    };

    if (!freed && !live->address) {
        if (damage != WIRE_DAMAGE_HEADER)
            add_error(ingest, row, "a block from before this recording was written at offset %" PRId64, offset);
        return;
    }
    uint64_t size = freed ? freed->size : live->size;
    row.allocated_stack_id = stack_of_counter_set(ingest, freed ? freed->counter_set : live->counter_set);
    row.freed_stack_id = freed ? stack_of_free_site(ingest, freed->free_site) : 0;
    if (damage != WIRE_DAMAGE_HEADER)
        add_error(ingest, row, "a%s block of %" PRIu64 " bytes was written at offset %" PRId64,
                  damage == WIRE_DAMAGE_FREED ? " freed" : "", size, offset);
    else if (!freed || !freed->freed_again)
        add_error(ingest, row, "the header before a block of %" PRIu64 " bytes was overwritten", size);
}

void misuse_save(struct ingest *ingest)
{
    struct misuse *misuse = &ingest->misuse;
    unsigned kinds = 1U << HEAP_ERRORS;

    for (enum heap_error kind = 0; kind < HEAP_ERRORS; kind++)
        kinds |= (unsigned)is_watched(ingest, kind) << kind;
    for (enum heap_error kind = 0; kind < HEAP_ERRORS && kinds != misuse->saved_kinds; kind++)
        batch_put_check(&ingest->rows, ingest->process.id, kind, kinds & 1U << kind);
    misuse->saved_kinds = kinds;
    for (size_t index = 0; misuse->has_news && index < misuse->rows.count; index++)
        batch_put_error(&ingest->rows, &misuse->rows.items[index]);
    misuse->has_news = false;
}
