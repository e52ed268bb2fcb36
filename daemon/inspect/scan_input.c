#include "daemon/inspect/scan_input.h"

#include "elf/code_image.h"

_Static_assert(sizeof(struct live_block) == sizeof(struct scan_block) &&
                   offsetof(struct live_block, address) == offsetof(struct scan_block, address) &&
                   offsetof(struct live_block, size) == offsetof(struct scan_block, size),
               "a scan's block can carry a live block");

/* The copy has no branch on whether a slot is vacant, since that could not be predicted. */
static size_t lend_blocks(void *context, uint8_t heap, struct scan_block *blocks)
{
    struct live_set *set = &((struct scan_input *)context)->accounts->states[heap].blocks;
    void *unreleased = set->blocks;
    size_t count = 0;

    for (size_t index = 0; index < set->capacity; index++) {
        blocks[count] = as_scan_block(&set->blocks[index]);
        count += set->blocks[index].address != 0;
        unreleased = memory_release_pages(unreleased, &set->blocks[index]);
    }
    free(set->blocks);
    set->blocks = NULL;
    return count;
}

/* The live sets get their pages as fast as the array gives its own up, so the two together take little extra memory. */
static void take_back_blocks(void *context, struct scan_block *blocks, size_t count)
{
    struct accounts *accounts = ((struct scan_input *)context)->accounts;
    void *unreleased = blocks;

    for (struct heap_state *state = accounts->states; state < accounts->states + accounts->heap_count; state++)
        if (state->blocks.capacity && !state->blocks.blocks)
            state->blocks.blocks = memory_allocate(state->blocks.capacity, sizeof(struct live_block));
    blocks_group_by_hash(blocks, count);
    for (size_t index = 0; index < count; index++) {
        struct live_block block = as_live_block(&blocks[index]);
        uint8_t heap = accounts_key(accounts, &block)->heap;

        *live_set_slot(&accounts->states[heap].blocks, block.address) = block;
        unreleased = memory_release_pages(unreleased, &blocks[index]);
    }
}

static struct block_details describe_block(void *context, const struct scan_block *scanned)
{
    const struct scan_input *input = context;
    const struct threads *threads = &input->process->threads;
    struct live_block block = as_live_block(scanned);
    struct counter_set_key key = *accounts_key(input->accounts, &block);
    uint64_t self = key.thread && key.thread <= threads->all.count ? threads_get(threads, key.thread)->self : 0;

    return (struct block_details){key.heap, key.pool ? key.pool : HEAP_NONE, block.allocated_ms, self};
}

static uint64_t find_usable_size(void *context, const struct scan_block *scanned)
{
    const struct accounts *accounts = ((struct scan_input *)context)->accounts;
    struct live_block block = as_live_block(scanned);
    const struct block_notes *notes = accounts->states[accounts_key(accounts, &block)->heap].notes;

    return block.size + (notes ? block_notes_slack(notes, block.address) : 0);
}

static void add_range(void *context, const struct live_block *block, uint64_t start, uint64_t end, bool is_first UNUSED)
{
    struct scan_input *input = context;
    struct heap_range range = {.start = start, .end = end, .pool = HEAP_NONE};
    uint32_t heap = block->counter_set - BACKING_COUNTER_SET;

    if (block->counter_set < BACKING_COUNTER_SET) {
        struct counter_set_key key = *accounts_key(input->accounts, block);

        heap = HEAP_MMAP;
        range = (struct heap_range){start, end, key.pool ? key.pool : HEAP_NONE, key.stack_id};
    }
    *VECTOR_ADD(&input->sources.heaps.items[heap].ranges) = range;
}

bool scan_input_read(struct scan_input *input, struct traced_process *process, struct accounts *accounts,
                     struct process_maps earlier, struct error *error)
{
    const struct modules *modules = &process->modules;

    *input = (struct scan_input){
        .process = process,
        .accounts = accounts,
        .target = {.pid = process->row.pid,
                   .user = process->user,
                   .tracer_ranges = process->tracer_memory,
                   .earlier = earlier},
        .sources = {.context = input,
                    .lend = lend_blocks,
                    .take_back = take_back_blocks,
                    .describe = describe_block,
                    .usable_size = accounts->has_notes ? find_usable_size : NULL},
    };
    VECTOR_EACH (module, &modules->loaded)
        *VECTOR_ADD(&input->target.modules) = (struct target_module){
            .start = module->row.start,
            .end = module->row.end,
            .name = basename(modules_binary(modules, module)->path),
            .binary_id = module->row.binary_id,
            .is_tracer = module->row.start == modules->tracer.start,
            .is_allocator = module->row.binary_id == modules->allocator_binary_id && !modules->allocator_is_program};
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        *VECTOR_ADD(&input->sources.heaps) = (struct block_source){.traits = accounts->heaps[heap].traits,
                                                                   .is_sampled = accounts->heaps[heap].sample_bytes,
                                                                   .is_doubted = accounts->states[heap].is_doubted,
                                                                   .block_count = accounts->states[heap].blocks.count};
    mappings_visit(&accounts->mappings, add_range, input);
    return address_space_read(&input->space, &input->target, &input->sources, error);
}

static bool is_cpython(const struct stack_table_binary *binary)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};

    return binary->elf && code_image_init_file(&image, binary_file(binary->elf)) &&
           code_image_find_export(&image, "PyLong_FromVoidPtr");
}

void scan_input_complete(struct scan_input *input, const struct held_thread *threads, size_t count)
{
    const struct traced_process *process = input->process;
    struct scan_target *target = &input->target;

    target->threads.items = threads;
    target->threads.count = count;
    VECTOR_EACH (thread, &process->threads.all)
        if (thread->ended_ms != STORE_UNKNOWN)
            *VECTOR_ADD(&target->ended_threads) = (struct ended_thread){thread->self, thread->started_ms};
    /* A recorded Python frame is proof enough, but frames may be turned off, or be of a version that cannot be read. */
    target->has_python = process->flags.has_python;
    VECTOR_EACH (module, &process->modules.loaded)
        target->has_python = target->has_python || is_cpython(modules_binary(&process->modules, module));
    target->has_other_malloc = process->modules.allocator_binary_id;
    target->has_guards = traced_process_has_guards(process);
    target->has_unlisted_blocks = process->flags.has_paused;
    target->is_childless_fork = process->row.origin == STARTED_BY_FORK && !process->flags.has_forked;
}

void scan_input_deinit(struct scan_input *input)
{
    address_space_deinit(&input->space);
    VECTOR_EACH (source, &input->sources.heaps)
        VECTOR_FREE(&source->ranges);
    VECTOR_FREE(&input->sources.heaps);
    VECTOR_FREE(&input->target.modules);
    VECTOR_FREE(&input->target.ended_threads);
}
