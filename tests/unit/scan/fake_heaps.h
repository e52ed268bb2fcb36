/* Sources of blocks for the tests of the scan: a list that a test fills in, with no recording behind it. */
#pragma once

#include "scan/scan.h"
#include "tests/unit/base/unit.h"

enum { POOL = HEAP_COUNT, OTHER_HEAP, FAKE_HEAPS };

/* A block's source_data has its heap, and then the pool that took it. */
struct fake_heaps {
    struct block_sources sources;
    VECTOR(struct scan_block) blocks;
    size_t taken_back;
};

static size_t lend_fake_blocks(void *context, uint8_t heap, struct scan_block *blocks)
{
    const struct fake_heaps *fake = context;
    size_t count = 0;

    VECTOR_EACH (block, &fake->blocks)
        if (block->source_data[0] == heap)
            blocks[count++] = *block;
    return count;
}

static void take_back_fake_blocks(void *context, struct scan_block *blocks, size_t count)
{
    (void)blocks;
    ((struct fake_heaps *)context)->taken_back += count;
}

static struct block_details describe_fake_block(void *context, const struct scan_block *block)
{
    (void)context;
    return (struct block_details){.heap = (uint8_t)block->source_data[0], .pool = (uint8_t)block->source_data[1]};
}

static void fake_heaps_init(struct fake_heaps *fake)
{
    *fake = (struct fake_heaps){.sources = {.context = fake,
                                            .lend = lend_fake_blocks,
                                            .take_back = take_back_fake_blocks,
                                            .describe = describe_fake_block}};
    for (uint32_t heap = 0; heap < FAKE_HEAPS; heap++)
        VECTOR_ADD(&fake->sources.heaps)->traits = heap_describe(heap, "");
}

static void fake_heaps_add(struct fake_heaps *fake, uint8_t heap, uint8_t pool, uint64_t address, uint64_t size)
{
    *VECTOR_ADD(&fake->blocks) = (struct scan_block){address, size, {heap, pool}};
    fake->sources.heaps.items[heap].block_count++;
}

static void fake_heaps_deinit(struct fake_heaps *fake)
{
    VECTOR_EACH (source, &fake->sources.heaps)
        VECTOR_FREE(&source->ranges);
    VECTOR_FREE(&fake->sources.heaps);
    VECTOR_FREE(&fake->blocks);
}

/* The verdict on the innermost block that contains `address`. */
static struct block_verdict verdict_at(const struct graph *graph, const struct verdict_list *list, uint64_t address)
{
    const struct scan_block *block = graph_find_block(graph, address);

    assert_non_null(block);
    return list->by_block[block - graph->blocks];
}

static const struct root_row *root_of(const struct graph *graph, struct block_verdict verdict)
{
    assert_true(verdict.held_by_root);
    return &graph->roots.items[graph->root_pointers.items[verdict.holder].root];
}

/* The address of the block that holds another. */
static uint64_t holder_of(const struct graph *graph, const struct verdict_list *list, struct block_verdict verdict)
{
    assert_false(verdict.held_by_root);
    assert_in_range(verdict.holder, 1, list->count);
    return graph->blocks[list->order[verdict.holder - 1]].address;
}
