#include "tracer/modules/module_headers.h"

#include <string.h>
#include <sys/auxv.h>

/* memtrack.h puts this note in each module that includes it. The note holds the distance to the `api_pointer`. */
#define API_NOTE_NAME "memtrack"
enum { API_NOTE_TYPE = 1, NOTE_ALIGNMENT = 4 };

static bool is_mapped(const struct dl_phdr_info *info, uintptr_t address, size_t size, uint32_t flag)
{
    address -= info->dlpi_addr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & flag) && address >= segment->p_vaddr &&
            address + size <= segment->p_vaddr + segment->p_memsz)
            return true;
    return false;
}

static bool note_is(const ElfW(Nhdr) * note, const char *name, uint32_t type)
{
    return note->n_type == type && note->n_namesz == strlen(name) + 1 && memcmp(note + 1, name, note->n_namesz) == 0;
}

static void read_note(struct module *module, const struct dl_phdr_info *info, const ElfW(Nhdr) * note,
                      const char *contents)
{
    int32_t distance = 0;

    if (note_is(note, "GNU", NT_GNU_BUILD_ID) && note->n_descsz <= WIRE_MAX_BUILD_ID) {
        module->description.build_id_size = note->n_descsz;
        memcpy(module->description.build_id, contents, note->n_descsz);
    } else if (note_is(note, API_NOTE_NAME, API_NOTE_TYPE) && note->n_descsz == sizeof distance) {
        memcpy(&distance, contents, sizeof distance);
        if (is_mapped(info, (uintptr_t)(contents + distance), sizeof(void *), PF_W))
            module->api_pointer = (void **)(contents + distance);
    }
}

static void read_notes(struct module *module, const struct dl_phdr_info *info, const ElfW(Phdr) * segment)
{
    size_t padding = (segment->p_align > NOTE_ALIGNMENT ? sizeof(uint64_t) : NOTE_ALIGNMENT) - 1;
    const char *notes = (const char *)(info->dlpi_addr + segment->p_vaddr);

    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + offset);
        size_t contents = (offset + sizeof *note + note->n_namesz + padding) & ~padding;

        if (contents + note->n_descsz > segment->p_memsz)
            return;
        read_note(module, info, note, notes + contents);
        offset = (contents + note->n_descsz + padding) & ~padding;
    }
}

/* The kernel maps the loader, and leaves the gaps between its segments unmapped. Up to 2 MiB of other libraries and
 * mappings may lie in such a gap, so the loader's range ends where its first gap begins. */
static uint64_t end_of_loader(const struct dl_phdr_info *info)
{
    uint64_t page_mask = getauxval(AT_PAGESZ) - 1;
    uint64_t end = 0;

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uint64_t start = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type != PT_LOAD)
            continue;
        if (end && (start & ~page_mask) > end + page_mask)
            break;
        end = start + segment->p_memsz;
    }
    return end;
}

struct module module_headers_read(const struct dl_phdr_info *info, const struct link_map *link_map)
{
    struct module module = {.description = {.start = UINT64_MAX, .bias = info->dlpi_addr},
                            .link_map = link_map,
                            .tls_id = info->dlpi_tls_modid};
    struct wire_module *description = &module.description;

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uint64_t start = info->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && start < description->start)
            description->start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > description->end)
            description->end = start + segment->p_memsz;
        if (segment->p_type == PT_TLS)
            module.tls_size = segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME && is_mapped(info, start, segment->p_memsz, PF_R))
            module.unwind_index = (const uint8_t *)start;
        if (segment->p_type == PT_NOTE && is_mapped(info, start, segment->p_memsz, PF_R))
            read_notes(&module, info, segment);
    }
    if (is_mapped(info, _r_debug.r_brk, 1, PF_X))
        description->end = end_of_loader(info);
    if (description->start == getauxval(AT_SYSINFO_EHDR))
        description->flags = WIRE_MODULE_VDSO;
    if (is_mapped(info, (uintptr_t)module_headers_read, 1, PF_X))
        description->flags = WIRE_MODULE_TRACER;
    return module;
}
