#include "snapshot/source/memory_source.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "base/search.h"
#include "process/files.h"

enum { LINE = 1 << 14, LINES = 256, RUN_BYTES = 1 << 18 };

struct source_state {
    struct address_space space;
    uint64_t tags[LINES];
    uint8_t lines[LINES][LINE];
    uint64_t run[RUN_BYTES / WORD];
};

bool memory_source_open_process(struct memory_source *source, const struct scan_target *target, struct error *error)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    struct scan_target own = {.pid = target->pid, .user = target->user, .tracer_ranges = target->tracer_ranges};

    *source = (struct memory_source){.pid = target->pid, .page_size = (uint64_t)getpagesize()};
    source->state = memory_allocate(1, sizeof *source->state);
    struct address_space *space = &source->state->space;
    if (!address_space_read(space, &own, &(struct block_sources){0}, error))
        return false;
    process_maps_read(&maps, target->pid);
    VECTOR_EACH (mapping, &maps.mappings) {
        CLEANUP(code_image_deinit) struct code_image image = {0};

        if (mapping->offset || !mapping->inode || !code_image_init_memory(&image, space->memory, mapping->start))
            continue;
        struct source_module module = {mapping->start, mapping->end, image.bias, text_copy(mapping->path), NULL};
        module.name = basename(module.path);
        VECTOR_EACH (segment, &image.segments)
            if (segment->p_type == PT_LOAD)
                module.end = MAX(module.end, roundup(image.bias + segment->p_vaddr + segment->p_memsz, 4096));
        *VECTOR_ADD(&source->modules) = module;
    }
    address_space_deinit(space);
    VECTOR_EACH (module, &source->modules)
        *VECTOR_ADD(&own.modules) = (struct target_module){module->start, module->end, module->name, 0, 0, 0};
    if (!address_space_read(space, &own, &(struct block_sources){0}, error))
        return false;
    VECTOR_EACH (area, &space->areas) {
        const struct process_mapping *mapping = process_maps_find(&maps, area->start);
        struct source_region region = {area->start, area->end, .states = area->states};

        if (area->kind == AREA_TRACER || !mapping || (!area->states.count && area->kind != AREA_MODULE))
            continue;
        region.protection = mapping->protection;
        region.kind = area->kind == AREA_MODULE   ? REGION_MODULE
                      : area->is_brk_heap         ? REGION_BRK_HEAP
                      : area->kind == AREA_STACK  ? REGION_STACK
                      : area->kind == AREA_FILE   ? REGION_FILE
                      : area->kind == AREA_SHARED ? REGION_SHARED
                                                  : REGION_ANONYMOUS;
        region.module = area->module ? (uint32_t)(area->module - own.modules.items) : 0;
        *VECTOR_ADD(&source->regions) = region;
        source->anonymous_bytes += address_space_resident(space, area->start, area->end);
    }
    source->stacks = space->stacks;
    return true;
}

void memory_source_deinit(struct memory_source *source)
{
    free(source->state);
}

bool memory_source_has_failed(const struct memory_source *source UNUSED)
{
    return false;
}

static void read_pages(const struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)address, size};

    if (process_vm_readv(source->pid, &local, 1, &remote, 1, 0) == (ssize_t)size)
        return;
    memset(bytes, 0, size);
    for (size_t done = 0; size > 4096 && done < size; done += 4096)
        read_pages(source, address + done, (char *)bytes + done, MIN(4096, size - done));
}

bool memory_source_read(struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    struct source_state *state = source->state;

    for (size_t done = 0; done < size;) {
        uint64_t line = (address + done) / LINE;
        size_t offset = (address + done) % LINE;
        size_t length = MIN(size - done, LINE - offset);

        if (state->tags[line % LINES] != line + 1)
            read_pages(source, line * LINE, state->lines[line % LINES], LINE);
        state->tags[line % LINES] = line + 1;
        memcpy((char *)bytes + done, state->lines[line % LINES] + offset, length);
        done += length;
    }
    return memory_source_region(source, address) && memory_source_region(source, address + size - !!size);
}

uint64_t memory_source_word(struct memory_source *source, uint64_t address)
{
    uint64_t word = 0;

    memory_source_read(source, address, &word, sizeof word);
    return word;
}

bool memory_source_text(struct memory_source *source, uint64_t address, char *text, size_t size)
{
    memory_source_read(source, address, text, size);
    bool ends = memory_source_region(source, address) && memchr(text, 0, size);
    text[size - 1] = 0;
    return ends;
}

bool memory_source_next_run(struct memory_source *source, struct word_run *run, uint64_t end)
{
    uint64_t address = roundup(run->address + run->count * WORD, WORD);

    if (address + WORD > end)
        return false;
    size_t size = MIN(RUN_BYTES, end - address) / WORD * WORD;
    if (size < LINE)
        memory_source_read(source, address, source->state->run, size);
    else
        read_pages(source, address, source->state->run, size);
    *run = (struct word_run){address, source->state->run, size / WORD};
    return true;
}

void memory_source_forget(struct memory_source *source)
{
    memset(source->state->tags, 0, sizeof source->state->tags);
}

void memory_source_refresh(struct memory_source *source)
{
    memory_source_forget(source);
}

const struct source_region *memory_source_region(const struct memory_source *source, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, source->regions.count, source->regions.items[index].end <= address);

    return below < source->regions.count && source->regions.items[below].start <= address
               ? &source->regions.items[below]
               : NULL;
}

uint64_t memory_source_resident(const struct memory_source *source, uint64_t start, uint64_t end)
{
    return address_space_resident(&source->state->space, start, end);
}

bool memory_source_hold(struct memory_source *source, source_work *work, void *context)
{
    memory_source_forget(source);
    work(context, INT64_MAX);
    return source->is_still;
}

void memory_source_visit_symbols(struct memory_source *source, uint32_t module, code_symbol_visitor *visit,
                                 void *context)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (code_image_init_memory(&image, source->state->space.memory, source->modules.items[module].start))
        code_image_visit_symbols(&image, visit, context);
}

uint64_t memory_source_find_export(struct memory_source *source, uint32_t module, const char *name)
{
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (!code_image_init_memory(&image, source->state->space.memory, source->modules.items[module].start))
        return 0;
    return code_image_find_export(&image, name);
}
