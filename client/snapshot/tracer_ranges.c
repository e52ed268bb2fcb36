#include "client/snapshot/tracer_ranges.h"

#include "base/text.h"
#include "elf/code_image.h"
#include "process/files.h"
#include "wire/protocol.h"

static void note_symbol(const struct code_symbol *symbol, void *address)
{
    if (strcmp(symbol->name, "system_own_memory") == 0)
        *(uint64_t *)address = symbol->address;
}

/* The tracer is linked at address 0, so the start of its first mapping is its bias. */
static uint64_t find_in_file(int32_t pid, const struct process_mapping *header)
{
    int descriptor = process_open_mapped_file(pid, header, NULL);
    CLEANUP(code_image_deinit) struct code_image image = {0};
    struct error ignored;
    uint64_t address = 0;

    if (descriptor < 0 && !header->deleted)
        descriptor = process_open_path(pid, header->path, NULL);
    struct elf_file *file = descriptor < 0 ? NULL : elf_file_create(descriptor, header->path, &ignored);
    if (file && code_image_init_file(&image, file) && text_is_same(image.soname, WIRE_TRACER_NAME))
        code_image_visit_symbols(&image, note_symbol, &address);
    elf_file_destroy(file);
    return address ? header->start + address : 0;
}

uint64_t tracer_ranges_find(int32_t pid)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};

    process_maps_read(&maps, pid);
    VECTOR_EACH (mapping, &maps.mappings)
        if (!mapping->offset && strstr(basename(mapping->path), WIRE_TRACER_NAME))
            return find_in_file(pid, mapping);
    return 0;
}
