/* python_objects PID [guess|pause]: prints what a snapshot makes of each block of a Python process, for a test to
 * compare with the interpreter's own view. With `guess`, it treats all allocators but glibc's and pymalloc as unknown.
 * With `pause`, it waits for a line between finding the objects and reading their references.
 *
 * A line has these fields, with tabs between them:
 *
 *     object  ADDRESS  SIZE  MODULE  TYPE  COUNT  the targets of its counted references
 *     part, free or other, and then  ADDRESS  SIZE  MODULE  TYPE */
#include <inttypes.h>
#include <stdio.h>

#include "snapshot/native/glibc_chunks.h"
#include "snapshot/native/globals.h"
#include "snapshot/native/guessed_blocks.h"
#include "snapshot/native/other_allocators.h"
#include "snapshot/python/references.h"

static void ignore_reference(void *context UNUSED, uint64_t target UNUSED, enum reference_kind kind UNUSED)
{
}

static void print_reference(void *context UNUSED, uint64_t target, enum reference_kind kind)
{
    if (kind == REFERENCE_COUNTED)
        printf("\t%" PRIu64, target);
}

static const char *role_of(const struct heap_block *block)
{
    if (block->is_free)
        return "free";
    if (block->is_object)
        return "object";
    return block->is_part ? "part" : "other";
}

static void print_block(struct python_heap *python, const struct heap_block *block)
{
    const struct block_type *type = &python->map->types.items[block->type];

    printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s", role_of(block), heap_block_object(block),
           heap_map_size(python->map, block), type->module ?: "", type->name ?: "");
    if (block->is_object) {
        printf("\t%" PRId64, python_visit_references(python, block, ignore_reference, NULL));
        python_visit_references(python, block, print_reference, NULL);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    CLEANUP(memory_source_deinit) struct memory_source source = {0};
    CLEANUP(heap_map_deinit) struct heap_map map = {0};
    CLEANUP(python_heap_deinit) struct python_heap python = {0};
    struct scan_target target = {.pid = argc > 1 ? (int32_t)strtol(argv[1], NULL, 0) : 0};
    struct error error = {0};
    const char *mode = argc > 2 ? argv[2] : "";

    if (!memory_source_open_process(&source, &target, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    heap_map_init(&map, HEAP_MAP_MOST_BLOCKS);
    python_heap_init(&python, &source, &map);
    python_heap_find_pools(&python);
    heap_map_finish(&map);
    glibc_chunks_find(&map, &source);
    heap_map_finish(&map);
    if (strcmp(mode, "guess") != 0)
        other_allocators_find(&map, &source);
    globals_find(&map, &source);
    guessed_blocks_find(&map, &source);
    heap_map_finish(&map);
    python_heap_identify(&python);
    if (strcmp(mode, "pause") == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    for (size_t number = 1; number < map.blocks.count; number++)
        if (map.blocks.items[number].origin != ORIGIN_GLOBAL)
            print_block(&python, &map.blocks.items[number]);
    return 0;
}
