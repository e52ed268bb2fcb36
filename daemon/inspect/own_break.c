#include "daemon/inspect/own_break.h"

#include <stddef.h>

#include "daemon/inspect/glibc_heap.h"
#include "wire/guard.h"

/* Two fenceposts and a header need more. */
enum { LARGEST_PLAIN_GAP = 32 };

static bool is_of_malloc(const struct memory_window *window, const struct live_block *block)
{
    return accounts_counter_set(window->inspected->accounts, block->counter_set)->key.heap == HEAP_MALLOC;
}

/* These two return NULL if [heap] has none. */
static const struct live_block *find_block_from(const struct own_break *own, const struct memory_window *window,
                                                size_t index)
{
    const struct sorted_blocks *sorted_blocks = &window->graph->sorted_blocks;

    for (; index < sorted_blocks->count && sorted_blocks->blocks[index].address < own->end; index++)
        if (sorted_blocks->blocks[index].address >= own->start && is_of_malloc(window, &sorted_blocks->blocks[index]))
            return &sorted_blocks->blocks[index];
    return NULL;
}

static const struct live_block *find_block_before(const struct own_break *own, const struct memory_window *window,
                                                  size_t index)
{
    const struct live_block *blocks = window->graph->sorted_blocks.blocks;

    while (index--)
        if (is_of_malloc(window, &blocks[index]))
            return sorted_blocks_block_end(&blocks[index]) > own->start ? &blocks[index] : NULL;
    return NULL;
}

/* The layout of another allocator is not known, but most leave [heap] alone. */
void own_break_init(struct own_break *own, const struct memory_window *window)
{
    *own = (struct own_break){0};
    VECTOR_EACH (area, &window->areas->list) {
        if (area->is_break && area->kind == AREA_ALLOCATOR) {
            own->start = own->start ? own->start : area->start;
            own->end = area->end;
        }
    }
    if (window->inspected->process->modules.allocator_binary_id) {
        own->judged_end = own->end;
        own->own_start = find_block_from(own, window, 0) ? own->end : own->start;
    }
}

/* What glibc's malloc returned for it. The debug allocator puts a guard in front. */
static uint64_t find_raw_address(struct memory_window *window, const struct live_block *block)
{
    uint64_t start = block->address - sizeof(struct wire_guard);

    if (!traced_process_has_guards(window->inspected->process))
        return block->address;
    struct wire_guard guard = {.size = memory_window_peek(window, start + offsetof(struct wire_guard, size)),
                               .offset = memory_window_peek(window, start + offsetof(struct wire_guard, offset)),
                               .tag = memory_window_peek(window, start + offsetof(struct wire_guard, tag))};
    return guard.tag == wire_guard_tag(&guard, block->address) ? block->address - guard.offset : block->address;
}

void own_break_judge(struct own_break *own, struct memory_window *window, size_t next_block)
{
    const struct live_block *below = find_block_before(own, window, next_block);
    const struct live_block *above = find_block_from(own, window, next_block);

    own->judged_end = above ? above->address : own->end;
    own->own_start = own->judged_end;
    if (below && above && above->address - sorted_blocks_block_end(below) <= LARGEST_PLAIN_GAP)
        return;
    uint64_t chunk = below ? glibc_heap_chunk_of(find_raw_address(window, below)) : own->start;
    uint64_t end = above ? find_raw_address(window, above) : own->end;
    uint64_t foreign = glibc_heap_find_foreign(chunk, end, memory_window_peek, window);
    if (foreign < end)
        own->own_start = foreign;
}
