#include "snapshot/native/openblas_buffers.h"

#include "snapshot/native/unclaimed_memory.h"

/* The size is fixed when OpenBLAS is built, and is recorded nowhere. The usual builds have this much or four times as
 * much, and seldom touch more. */
enum { BUFFER_SIZE = 32 << 20 };

/* OpenBLAS's data has a table of what to release at exit. An entry begins with a buffer and the function to call. */
static bool is_release_entry(struct memory_source *source, uint64_t address, uint64_t buffer, uint32_t module)
{
    const struct source_region *region = memory_source_region(source, buffer);

    if (!region || region->kind != REGION_ANONYMOUS || region->end - buffer < BUFFER_SIZE)
        return false;
    region = memory_source_region(source, memory_source_word(source, address + WORD));
    return region && region->kind == REGION_MODULE && region->module == module && region->protection & PROT_EXEC;
}

/* The block is only the part that has been used, or else it would look like one of the program's largest. */
static void add_buffer(struct heap_map *map, const struct memory_source *source, uint64_t buffer)
{
    uint64_t start = buffer;
    uint64_t end = region_written_end(source, memory_source_region(source, buffer), buffer, buffer + BUFFER_SIZE);
    size_t count = map->blocks.count;

    if (end == buffer || heap_map_next_gap(map, &start, end) != end || start != buffer)
        return;
    heap_map_add(map, buffer, end - buffer, ORIGIN_ALLOCATOR);
    heap_map_claim(map, buffer, end, ORIGIN_ALLOCATOR);
    if (map->blocks.count > count)
        map->blocks.items[count].is_data = true;
}

static void search_data(struct heap_map *map, struct memory_source *source, const struct source_region *region)
{
    for (struct word_run run = {.address = region->start}; memory_source_next_run(source, &run, region->end);) {
        for (size_t index = 0; index < run.count; index++) {
            uint64_t word = run.words[index];

            if (word && word % source->page_size == 0 &&
                is_release_entry(source, run.address + index * WORD, word, region->module))
                add_buffer(map, source, word);
        }
    }
}

/* Its exported names have prefixes and suffixes that differ between wheels, so the module is told by its file's name.
 */
void openblas_buffers_find(struct heap_map *map, struct memory_source *source)
{
    VECTOR_EACH (region, &source->regions)
        if (region->kind == REGION_MODULE && region->protection & PROT_WRITE &&
            strstr(source->modules.items[region->module].name, "openblas"))
            search_data(map, source, region);
}
