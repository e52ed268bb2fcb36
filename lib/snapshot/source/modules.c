#include "snapshot/source/modules.h"

#include "base/sort.h"
#include "base/text.h"
#include "scan/mapping_kinds.h"
#include "snapshot/source/module_files.h"
#include "wire/protocol.h"

/* A file of data is usually mapped in one piece, and is never opened, since that can be slow or have effects. */
static bool may_be_header(const struct process_maps *maps, const struct process_mapping *mapping)
{
    enum { MOST_MAPPINGS_BETWEEN = 8 };
    const struct process_mapping *end = maps->mappings.items + maps->mappings.count;

    if (mapping->offset || mapping->shared || mapping_is_anonymous(mapping) || mapping_is_device(mapping))
        return false;
    for (const struct process_mapping *next = mapping + 1; next < end && next - mapping <= MOST_MAPPINGS_BETWEEN;
         next++)
        if (next->inode == mapping->inode && !next->shared && next->offset)
            return true;
    return mapping->protection & PROT_EXEC ||
           (mapping + 1 < end && mapping[1].inode == mapping->inode && mapping[1].protection & PROT_EXEC);
}

/* A program that reads an ELF file may map all of it. Only a loader makes the code executable and moves the data to its
 * own address. Code may have been copied to anonymous huge pages since, and data too. */
static bool is_loaded(const struct code_image *image, const struct process_maps *maps,
                      const struct process_mapping *header)
{
    VECTOR_EACH (segment, &image->segments) {
        uint64_t address = image->bias + segment->p_vaddr;

        if (segment->p_type != PT_LOAD || !segment->p_filesz)
            continue;
        const struct process_mapping *mapping = process_maps_find(maps, address);
        if (!mapping || address < header->start || segment->p_filesz > segment->p_memsz ||
            segment->p_memsz > INT64_MAX || (segment->p_flags & PF_X && !(mapping->protection & PROT_EXEC)))
            return false;
        if (!mapping_is_anonymous(mapping) &&
            (mapping->inode != header->inode || mapping->offset + (address - mapping->start) != segment->p_offset))
            return false;
    }
    return true;
}

/* Returns the end of the last. */
static uint64_t add_segments(struct memory_source *source, const struct code_image *image,
                             const struct process_mapping *header, bool is_tracers)
{
    uint64_t mask = source->page_size - 1;
    uint64_t end = header->start + source->page_size;

    VECTOR_EACH (segment, &image->segments) {
        uint64_t address = image->bias + segment->p_vaddr;
        struct module_segment pages = {address & ~mask, (address + segment->p_memsz + mask) & ~mask,
                                       (uint32_t)source->modules.count, PROT_READ, is_tracers};

        if (segment->p_type != PT_LOAD || pages.start < header->start || pages.end <= pages.start)
            continue;
        pages.protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
        *VECTOR_ADD(&source->state->segments) = pages;
        end = MAX(end, pages.end);
    }
    return end;
}

/* Returns the module's end, or 0 if there is none at `header`. */
static uint64_t add_module(struct memory_source *source, const struct process_mapping *header)
{
    struct source_state *state = source->state;
    struct mapping_reader reader = {source, module_file_create(header)};
    CLEANUP(code_image_deinit) struct code_image image = {0};
    bool is_module = code_image_init_memory(&image, mapping_reader_bytes(&reader), header->start) &&
                     is_loaded(&image, &state->maps, header);
    bool is_tracer = is_module && text_is_same(image.soname, WIRE_TRACER_NAME);
    uint64_t end = is_module ? add_segments(source, &image, header, is_tracer) : 0;

    if (!is_module || is_tracer) {
        module_file_destroy(&state->files, reader.file);
        return end;
    }
    char *path = text_copy(header->path);
    *VECTOR_ADD(&source->modules) = (struct source_module){header->start, end, image.bias, path, basename(path)};
    *VECTOR_ADD(&state->files.list) = reader.file;
    return end;
}

void modules_find(struct memory_source *source)
{
    const struct process_maps *maps = &source->state->maps;
    uint64_t latest_inode = 0;
    uint64_t latest_end = 0;

    modules_forget(source);
    VECTOR_EACH (mapping, &maps->mappings) {
        /* Several segments of a small library may begin in its first page. */
        if ((mapping->inode == latest_inode && mapping->start < latest_end) || !may_be_header(maps, mapping))
            continue;
        latest_inode = mapping->inode;
        latest_end = add_module(source, mapping);
    }
    VECTOR_SORT_BY(&source->state->segments, start, SORT_ASCENDING);
}

void modules_forget(struct memory_source *source)
{
    VECTOR_EACH (module, &source->modules)
        free(module->path);
    VECTOR_FREE(&source->modules);
    VECTOR_FREE(&source->state->segments);
    module_files_deinit(&source->state->files);
}

bool module_is_mapped(const struct memory_source *source, uint32_t module)
{
    const struct process_mapping *header = &source->state->files.list.items[module]->header;
    const struct process_mapping *mapping = process_maps_find(&source->state->maps, header->start);

    return mapping && mapping->inode == header->inode;
}

struct biased_visitor {
    uint64_t bias;
    code_symbol_visitor *visit;
    void *context;
};

static void visit_with_bias(const struct code_symbol *symbol, void *context)
{
    const struct biased_visitor *visitor = context;
    struct code_symbol moved = *symbol;

    moved.address += visitor->bias;
    visitor->visit(&moved, visitor->context);
}

/* The file is opened apart from those that stay open, since the visitor's own reads may close any of those. */
void memory_source_visit_symbols(struct memory_source *source, uint32_t module, code_symbol_visitor *visit,
                                 void *context)
{
    struct mapping_reader reader = {source, source->state->files.list.items[module]};
    struct elf_file *elf = source->state->kind->open_file(source, &reader.file->header);
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (elf ? code_image_init_file(&image, elf)
            : code_image_init_memory(&image, mapping_reader_bytes(&reader), reader.file->header.start))
        code_image_visit_symbols(&image, visit_with_bias,
                                 &(struct biased_visitor){source->modules.items[module].bias, visit, context});
    elf_file_destroy(elf);
}

uint64_t memory_source_find_export(struct memory_source *source, uint32_t module, const char *name)
{
    struct mapping_reader reader = {source, source->state->files.list.items[module]};
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (!code_image_init_memory(&image, mapping_reader_bytes(&reader), reader.file->header.start))
        return 0;
    return code_image_find_export(&image, name);
}
