#include "daemon/accounts/heap_errors.h"

#include <inttypes.h>

#include "base/text.h"

/* With --check, a free must be remembered for as long as the tracer keeps its block in quarantine. */
enum { FIRST_FREES = 1 << 4, MOST_FREES = 1 << 12, MOST_CHECKED_FREES = 1 << 16, MAX_DISTINCT_ERRORS = 1000 };

/* The buffer has not wrapped yet, so its entries keep their places. */
static void resize_frees(struct heap_errors *errors, size_t size)
{
    struct recent_frees *frees = &errors->frees;
    size_t limit = errors->process->flags.is_checked ? MOST_CHECKED_FREES : MOST_FREES;

    free(frees->buckets);
    frees->buckets = NULL;
    frees->indexed = 0;
    frees->blocks = memory_resize(frees->blocks, size, sizeof *frees->blocks);
    frees->mask = size - 1;
    frees->next_growth = size < limit ? size : UINT64_MAX;
}

void heap_errors_forget_frees(struct heap_errors *errors)
{
    errors->frees.count = 0;
    resize_frees(errors, FIRST_FREES);
}

void heap_errors_grow(struct heap_errors *errors)
{
    resize_frees(errors, 2 * (errors->frees.mask + 1));
}

void heap_errors_init(struct heap_errors *errors, struct traced_process *process, struct accounts *accounts)
{
    *errors = (struct heap_errors){.process = process, .accounts = accounts};
    resize_frees(errors, FIRST_FREES);
}

void heap_errors_deinit(struct heap_errors *errors)
{
    free(errors->frees.blocks);
    free(errors->frees.buckets);
    interner_deinit(&errors->keys);
    error_rows_deinit(&errors->rows);
}

/* A free of an unknown block proves nothing if allocations may have gone unseen. */
static bool is_watched(const struct heap_errors *errors, enum heap_error kind)
{
    const struct traced_process *process = errors->process;
    bool sees_all = !process->flags.has_paused && !process->warnings.has_lost && !process->flags.has_unpatched_calls &&
                    !process->modules.allocator_is_program && !errors->accounts->states[HEAP_MALLOC].is_doubted;

    if (errors->accounts->sample_bytes)
        return false;
    switch (kind) {
    case ERROR_DOUBLE_FREE:
        return sees_all;
    case ERROR_INVALID_FREE:
        return sees_all && process->row.origin == STARTED_BY_EXEC;
    case ERROR_MISMATCHED_FREE:
        return true;
    default:
        return traced_process_has_guards(process);
    }
}

static uint64_t *bucket_of(const struct recent_frees *frees, uint64_t address)
{
    return &frees->buckets[(hash_integer(address) >> 32) & frees->mask];
}

/* Returns the latest free of an address, or NULL. */
static struct freed_block *find_freed(struct recent_frees *frees, uint64_t address)
{
    if (!frees->buckets)
        frees->buckets = memory_allocate(frees->mask + 1, sizeof *frees->buckets);
    if (frees->count - frees->indexed > frees->mask)
        frees->indexed = frees->count - frees->mask;
    while (frees->indexed < frees->count) {
        struct freed_block *freed = &frees->blocks[frees->indexed++ & frees->mask];
        uint64_t *bucket = bucket_of(frees, freed->address);

        freed->older = *bucket && frees->indexed - *bucket <= frees->mask ? (uint32_t)(frees->indexed - *bucket) : 0;
        *bucket = frees->indexed;
    }
    for (uint64_t count = *bucket_of(frees, address); count && frees->count - count < frees->mask;) {
        struct freed_block *freed = &frees->blocks[(count - 1) & frees->mask];

        if (freed->address == address)
            return freed;
        count = freed->older ? count - freed->older : 0;
    }
    return NULL;
}

static uint32_t stack_of_free_site(struct heap_errors *errors, uint64_t free_site)
{
    if (!free_site || free_site & FREE_SITE_IS_STACK)
        return (uint32_t)free_site;
    CLEANUP(stack_path_deinit) struct stack_path path = {0};
    stack_resolver_follow(&errors->process->stacks, &path, 0, &free_site, 1);
    return path.parts[path.depth].id;
}

static uint32_t stack_of_counter_set(const struct heap_errors *errors, uint32_t counter_set)
{
    return accounts_counter_set(errors->accounts, counter_set)->key.stack_id;
}

static PRINTF_LIKE(3) void add_error(struct heap_errors *errors, struct error_row row, const char *format, ...)
{
    uint32_t key[] = {row.kind, row.stack_id, row.allocated_stack_id, row.freed_stack_id};

    if (errors->rows.count >= MAX_DISTINCT_ERRORS) {
        warnings_add(&errors->process->warnings, false,
                     "it has %d different heap errors, and later ones are not counted", MAX_DISTINCT_ERRORS);
        return;
    }
    row.number = interner_add(&errors->keys, key, sizeof key);
    if (row.number > errors->rows.count) {
        row.process_id = errors->process->row.id;
        row.ms = errors->accounts->ms;
        row.detail = TEXT_FORMAT_ARGUMENTS(format);
        *VECTOR_ADD(&errors->rows) = row;
    }
    errors->rows.items[row.number - 1].count++;
    errors->has_unsaved = true;
}

static struct error_row describe_mismatch(struct heap_errors *errors, const struct live_block *block,
                                          uint64_t free_site)
{
    return (struct error_row){.kind = ERROR_MISMATCHED_FREE,
                              .address = block->address,
                              .stack_id = stack_of_free_site(errors, free_site),
                              .allocated_stack_id = stack_of_counter_set(errors, block->counter_set)};
}

/* Returns whether another heap has a block at that address. */
static bool judge_block_of_other_heap(struct heap_errors *errors, uint8_t heap, uint64_t address, uint64_t free_site)
{
    struct accounts *accounts = errors->accounts;

    for (size_t other = 0; other < accounts->heap_count; other++) {
        struct heap_state *state = &accounts->states[other];
        const struct live_block *block = state->blocks.count ? live_set_slot(&state->blocks, address) : NULL;

        if (!block || !block->address)
            continue;
        if (state->kind != WIRE_KIND_DECLARED && accounts->heaps[other].traits.parent != HEAP_MALLOC &&
            !state->is_doubted && !accounts->states[heap].is_doubted)
            add_error(errors, describe_mismatch(errors, block, free_site),
                      "a block of %" PRIu64 " bytes from the heap %s was freed into the heap %s", block->size,
                      accounts->heaps[other].name, accounts->heaps[heap].name);
        return true;
    }
    return false;
}

static void judge_unknown_block(struct heap_errors *errors, uint64_t address, uint64_t free_site)
{
    struct freed_block *freed = find_freed(&errors->frees, address);
    struct error_row row = {.kind = freed ? ERROR_DOUBLE_FREE : ERROR_INVALID_FREE, .address = address};

    if (freed)
        freed->freed_again = true;
    if (!is_watched(errors, row.kind))
        return;
    row.stack_id = stack_of_free_site(errors, free_site);
    if (!freed) {
        add_error(errors, row,
                  "0x%" PRIx64 " was freed, but is no block: it was never allocated, or was freed long ago", address);
        return;
    }
    row.allocated_stack_id = stack_of_counter_set(errors, freed->counter_set);
    row.freed_stack_id = stack_of_free_site(errors, freed->free_site);
    add_error(errors, row, "a block of %" PRIu64 " bytes was freed again", (uint64_t)freed->size);
}

void heap_errors_judge_free(struct heap_errors *errors, const struct origin *origin, uint64_t address,
                            uint64_t free_site, const struct live_block *block)
{
    static const char *const allocators[] = {"malloc", "new", "new[]", "an unknown form"};
    static const char *const releasers[] = {"free or realloc", "delete", "delete[]", "an unknown form"};

    if (errors->accounts->sample_bytes)
        return;
    if (!block->address) {
        /* Pools are left out: they often pass on frees of blocks that are not theirs, or allocate in inlined code. */
        const struct heap_row *heap = &errors->accounts->heaps[origin->heap];
        bool is_self_contained =
            heap_state_is_allocator(&errors->accounts->states[origin->heap]) && heap->traits.parent != HEAP_MALLOC;

        if (!address || !free_site || !(heap->traits.is_program_malloc || is_self_contained))
            return;
        if (!judge_block_of_other_heap(errors, origin->heap, address, free_site) && heap->traits.is_program_malloc)
            judge_unknown_block(errors, address, free_site);
        return;
    }
    /* Two mismatches are false. A thread that was inside `new` at the attach is seen only in its call of malloc. And a
     * module's own operators, which are a pool, may allocate in one form and leave the free to the C++ runtime. */
    struct counter_set_key key = *accounts_key(errors->accounts, block);
    uint32_t thread_age_ms =
        block->allocated_ms - (uint32_t)threads_get(&errors->process->threads, key.thread)->started_ms;
    bool may_be_new = errors->process->flags.is_attached && block->form == WIRE_FORM_MALLOC && thread_age_ms <= 1;
    if (!may_be_new && !origin->backed_heap && !key.pool)
        add_error(errors, describe_mismatch(errors, block, free_site),
                  "a block of %" PRIu64 " bytes from %s was given to %s", block->size, allocators[block->form],
                  releasers[origin->detail >> WIRE_FORM_SHIFT]);
}

void heap_errors_note_damage(struct heap_errors *errors, enum wire_damage damage, uint64_t address, int64_t offset,
                             uint32_t stack_id)
{
    const struct live_block *live = live_set_slot(&errors->accounts->states[HEAP_MALLOC].blocks, address);
    const struct freed_block *freed = live->address && !live->releasing ? NULL : find_freed(&errors->frees, address);
    struct error_row row = {.kind = ERROR_UNDERFLOW, .stack_id = stack_id, .address = address};

    if (damage == WIRE_DAMAGE_AFTER)
        row.kind = ERROR_OVERFLOW;
    else if (damage == WIRE_DAMAGE_FREED)
        row.kind = ERROR_WRITE_AFTER_FREE;
    if (!freed && !live->address) {
        if (damage != WIRE_DAMAGE_HEADER)
            add_error(errors, row, "a block from before this recording was written at offset %" PRId64, offset);
        return;
    }
    uint64_t size = freed ? freed->size : live->size;
    row.allocated_stack_id = stack_of_counter_set(errors, freed ? freed->counter_set : live->counter_set);
    row.freed_stack_id = freed ? stack_of_free_site(errors, freed->free_site) : 0;
    if (damage != WIRE_DAMAGE_HEADER)
        add_error(errors, row, "a%s block of %" PRIu64 " bytes was written at offset %" PRId64,
                  damage == WIRE_DAMAGE_FREED ? " freed" : "", size, offset);
    else if (!freed || !freed->freed_again)
        add_error(errors, row, "the header before a block of %" PRIu64 " bytes was overwritten", size);
}

void heap_errors_save(struct heap_errors *errors, struct batch *batch)
{
    unsigned kinds = 1U << HEAP_ERRORS;

    for (enum heap_error kind = 0; kind < HEAP_ERRORS; kind++)
        if (is_watched(errors, kind))
            kinds |= 1U << kind;
    for (enum heap_error kind = 0; kind < HEAP_ERRORS && kinds != errors->saved_kinds; kind++)
        batch_put_check(batch, errors->process->row.id, kind, kinds & 1U << kind);
    errors->saved_kinds = kinds;
    for (size_t index = 0; errors->has_unsaved && index < errors->rows.count; index++)
        batch_put_error(batch, &errors->rows.items[index]);
    errors->has_unsaved = false;
}
