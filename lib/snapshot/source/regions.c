#include "snapshot/source/regions.h"

#include "base/search.h"
#include "base/sort.h"
#include "scan/mapping_kinds.h"
#include "snapshot/source/modules.h"
#include "wire/records.h"

struct splitter {
    struct memory_source *source;
    VECTOR(struct module_segment) claims; /* the modules' segments and the tracer's memory, sorted by their starts */
    size_t next_claim;
};

static bool can_join(const struct process_mapping *lower, const struct process_mapping *upper)
{
    return lower->end == upper->start && !lower->inode && !upper->inode && !lower->shared && !upper->shared &&
           lower->protection == upper->protection && strcmp(lower->path, upper->path) == 0;
}

void regions_join_mappings(struct process_maps *maps)
{
    struct process_mapping *kept = maps->mappings.items;
    size_t count = 0;

    VECTOR_EACH (mapping, &maps->mappings) {
        /* The list is read in pieces, so a mapping that changes meanwhile may overlap the one before it. */
        if (count && mapping->start < kept[count - 1].end) {
            mapping->offset += kept[count - 1].end - mapping->start;
            mapping->start = kept[count - 1].end;
        }
        if (mapping->start >= mapping->end)
            continue;
        if (count && can_join(&kept[count - 1], mapping))
            kept[count - 1].end = mapping->end;
        else
            kept[count++] = *mapping;
    }
    maps->mappings.count = count;
}

static void claim_tracer_ranges(struct splitter *splitter, struct byte_reader memory)
{
    AUTO_FREE struct wire_range *ranges = memory_allocate(WIRE_OWN_RANGES, sizeof *ranges);
    uint64_t mask = splitter->source->page_size - 1;

    byte_reader_read(memory, splitter->source->state->tracer_ranges, ranges, WIRE_OWN_RANGES * sizeof *ranges);
    for (const struct wire_range *range = ranges; range < ranges + WIRE_OWN_RANGES; range++)
        if (range->size)
            *VECTOR_ADD(&splitter->claims) = (struct module_segment){
                range->start & ~mask, (range->start + range->size + mask) & ~mask, .is_tracers = true};
}

enum region_kind region_kind_of_mapping(const struct process_mapping *mapping)
{
    if (mapping->shared && mapping_is_plain_memory(mapping))
        return REGION_SHARED;
    if (mapping->shared)
        return mapping->protection & PROT_WRITE ? REGION_SHARED_FILE : REGION_FILE;
    if (mapping_is_brk_heap(mapping))
        return REGION_BRK_HEAP;
    return mapping_is_anonymous(mapping) ? REGION_ANONYMOUS : REGION_FILE;
}

/* Shortens a region of anonymous memory so that it is all stack, or has none. */
static void cut_at_stack(const struct memory_source *source, struct source_region *region)
{
    const struct thread_stack *stack = thread_stacks_seek(&source->stacks, region->start + source->page_size - 1);

    if (!stack)
        return;
    if (stack->start <= region->start) {
        region->kind = REGION_STACK;
        region->end = MIN(region->end, stack->end - stack->end % source->page_size);
    } else if (stack->start < region->end) {
        region->end = roundup(stack->start, source->page_size);
    }
}

static bool has_page_in_use(const struct page_states *states)
{
    for (uint64_t index = 0; index < states->count; index++)
        if (states->stretches[index])
            return true;
    return false;
}

static void add_region(struct memory_source *source, const struct process_mapping *mapping, struct source_region region)
{
    uint64_t pages = (region.end - region.start) / source->page_size;

    region.states = source->state->kind->read_states(source, mapping, region.start, region.end);
    if (!region.protection && !has_page_in_use(&region.states)) {
        page_states_deinit(&region.states);
        return;
    }
    source->anonymous_bytes +=
        page_states_count(&region.states, 0, pages, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT) * source->page_size;
    if (!source->state->has_estimated_states)
        source->unread_bytes +=
            page_states_count(&region.states, 0, pages, PAGE_SWAPPED, PAGE_SWAPPED) * source->page_size;
    else if (region.states.is_partial)
        source->unread_bytes +=
            (pages - page_states_count(&region.states, 0, pages, PAGE_SWAPPED, PAGE_SWAPPED)) * source->page_size;
    *VECTOR_ADD(&source->regions) = region;
}

/* Returns the first claim that ends above `address`, or NULL. The addresses that it is given must never fall. */
static const struct module_segment *next_claim(struct splitter *splitter, uint64_t address)
{
    while (splitter->next_claim < splitter->claims.count && splitter->claims.items[splitter->next_claim].end <= address)
        splitter->next_claim++;
    return splitter->next_claim < splitter->claims.count ? &splitter->claims.items[splitter->next_claim] : NULL;
}

static void split_mapping(struct splitter *splitter, const struct process_mapping *mapping)
{
    struct memory_source *source = splitter->source;

    for (uint64_t start = mapping->start; start < mapping->end;) {
        const struct module_segment *claim = next_claim(splitter, start);
        bool is_claimed = claim && claim->start <= start;
        struct source_region region = {start, mapping->end, region_kind_of_mapping(mapping),
                                       .protection = mapping->protection};

        if (is_claimed) {
            region.end = MIN(region.end, claim->end);
            region.kind = REGION_MODULE;
            region.module = claim->module;
            /* A core file may not say what its mappings allowed. */
            if (source->state->core)
                region.protection &= claim->protection;
        } else if (claim) {
            region.end = MIN(region.end, claim->start);
        }
        if (region.kind == REGION_ANONYMOUS)
            cut_at_stack(source, &region);
        if (!is_claimed || !claim->is_tracers)
            add_region(source, mapping, region);
        start = region.end;
    }
}

void regions_read(struct memory_source *source)
{
    struct source_state *state = source->state;
    struct splitter splitter = {.source = source};
    struct mapping_reader reader = {.source = source};

    regions_forget(source);
    thread_stacks_read(&source->stacks, &state->maps, mapping_reader_bytes(&reader));
    if (state->tracer_ranges)
        claim_tracer_ranges(&splitter, mapping_reader_bytes(&reader));
    VECTOR_EACH (segment, &state->segments)
        if (segment->is_tracers || module_is_mapped(source, segment->module))
            *VECTOR_ADD(&splitter.claims) = *segment;
    VECTOR_SORT_BY(&splitter.claims, start, SORT_ASCENDING);
    VECTOR_EACH (mapping, &state->maps.mappings)
        if (!mapping_is_device(mapping) && !mapping_is_tracers(mapping))
            split_mapping(&splitter, mapping);
    VECTOR_FREE(&splitter.claims);
}

void regions_forget(struct memory_source *source)
{
    VECTOR_EACH (region, &source->regions)
        page_states_deinit(&region->states);
    VECTOR_FREE(&source->regions);
    VECTOR_FREE(&source->stacks.list);
    source->anonymous_bytes = 0;
    source->unread_bytes = 0;
    memory_source_forget(source);
}

const struct source_region *regions_seek(const struct memory_source *source, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, source->regions.count, source->regions.items[index].end <= address);

    return below < source->regions.count ? &source->regions.items[below] : NULL;
}

const struct source_region *memory_source_region(const struct memory_source *source, uint64_t address)
{
    const struct source_region *region = regions_seek(source, address);

    return region && region->start <= address ? region : NULL;
}

static bool is_resident(const struct source_region *region, uint64_t page)
{
    return (page_states_get(&region->states, page) & (PAGE_RESIDENT | PAGE_OF_FILE)) == PAGE_RESIDENT;
}

uint64_t memory_source_resident(const struct memory_source *source, uint64_t start, uint64_t end)
{
    const struct source_region *region = start < end ? regions_seek(source, start) : NULL;
    int page_bits = __builtin_ctzll(source->page_size);
    uint64_t bytes = 0;

    for (; region && region < source->regions.items + source->regions.count && region->start < end; region++) {
        uint64_t from = MAX(start, region->start) - region->start;
        uint64_t to = MIN(end, region->end) - region->start;
        uint64_t first = from >> page_bits;
        uint64_t last = (to - 1) >> page_bits;

        bytes += page_states_count(&region->states, first, last + 1, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT)
                 << page_bits;
        /* The range may cover only a part of its first and its last page. */
        if (is_resident(region, first))
            bytes -= from - (first << page_bits);
        if (is_resident(region, last))
            bytes -= ((last + 1) << page_bits) - to;
    }
    return bytes;
}
