#include "tracer/unwind/private_library.h"

#include <string.h>

#include "tracer/cpu.h"
#include "tracer/system/system.h"

enum { MAX_SEGMENTS = 16 };

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static size_t page_down(size_t offset)
{
    return offset & ~(size_t)(SMALLEST_PAGE - 1);
}

static size_t page_up(size_t offset)
{
    return page_down(offset + SMALLEST_PAGE - 1);
}

static bool read_headers(int descriptor, struct headers *headers)
{
    const Elf64_Ehdr *file = &headers->file;

    errno = ENOEXEC;
    return system_call(SYS_pread64, descriptor, headers, sizeof *headers, 0) == sizeof *headers &&
           memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_ident[EI_CLASS] == ELFCLASS64 &&
           file->e_machine == __ehdr_start.e_machine && file->e_type == ET_DYN && file->e_phoff == sizeof *file &&
           file->e_phnum <= MAX_SEGMENTS;
}

/* The anonymous mapping that reserves the library's addresses is zeroed and writable, so it serves as .bss. */
static bool map_segment(char *base, const Elf64_Phdr *segment, int descriptor)
{
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    size_t start = page_down(segment->p_vaddr);
    size_t file_end = segment->p_vaddr + segment->p_filesz;

    if (!system_map_file(base + start, file_end - start, protection, MAP_PRIVATE | MAP_FIXED, descriptor,
                         (off_t)page_down(segment->p_offset)))
        return false;
    if (protection & PROT_WRITE)
        memset(base + file_end, 0, page_up(file_end) - file_end);
    return true;
}

static bool map_library(struct link_map *library, int descriptor)
{
    struct headers headers;
    size_t size = 0;

    if (!read_headers(descriptor, &headers))
        return false;
    const Elf64_Phdr *end = headers.segments + headers.file.e_phnum;
    for (const Elf64_Phdr *segment = headers.segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            size = page_up(segment->p_vaddr + segment->p_memsz);
    char *base = system_map(size);
    if (!base)
        return false;
    library->l_addr = (uintptr_t)base;
    for (const Elf64_Phdr *segment = headers.segments; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && !map_segment(base, segment, descriptor))
            return false;
        if (segment->p_type == PT_DYNAMIC)
            library->l_ld = (Elf64_Dyn *)(base + segment->p_vaddr);
    }
    return library->l_ld;
}

static Elf64_Xword dynamic_value(const Elf64_Dyn *dynamic, Elf64_Sxword tag)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

static bool relocate(const struct link_map *library, Elf64_Sxword tag, Elf64_Sxword size_tag, import_resolver *resolve)
{
    char *base = (char *)library->l_addr;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(base + dynamic_value(library->l_ld, DT_SYMTAB));
    const char *names = base + dynamic_value(library->l_ld, DT_STRTAB);
    const Elf64_Rela *relocations = (const Elf64_Rela *)(base + dynamic_value(library->l_ld, tag));
    size_t count = dynamic_value(library->l_ld, size_tag) / sizeof *relocations;

    for (const Elf64_Rela *entry = relocations; entry < relocations + count; entry++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        char **slot = (char **)(base + entry->r_offset);
        uint64_t type = ELF64_R_TYPE(entry->r_info);

        if (type == CPU_RELATIVE_RELOCATION) {
            *slot = base + entry->r_addend;
        } else if (CPU_IS_SYMBOL_RELOCATION(type)) {
            *slot = symbol->st_shndx != SHN_UNDEF
                        ? base + symbol->st_value
                        : resolve(names + symbol->st_name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK);
            *slot += entry->r_addend;
        } else if (!CPU_IS_SKIPPED_RELOCATION(type)) {
            return false;
        }
    }
    return true;
}

/* Packed relative relocations: an even word is an offset, and an odd one a bitmap of the 63 slots after the last. */
static void relocate_packed(char *base, size_t offset, size_t size)
{
    enum { SLOTS_PER_BITMAP = 63 };
    const uint64_t *words = (const uint64_t *)(base + offset);
    uintptr_t *slot = (uintptr_t *)base;

    for (const uint64_t *word = words; word < words + size / sizeof *word; word++) {
        if (!(*word & 1)) {
            slot = (uintptr_t *)(base + *word);
            *slot++ += (uintptr_t)base;
            continue;
        }
        for (unsigned bit = 1; bit <= SLOTS_PER_BITMAP; bit++, slot++)
            if (*word >> bit & 1)
                *slot += (uintptr_t)base;
    }
}

bool private_library_load(struct link_map *library, int descriptor, import_resolver *resolve)
{
    enum { TAG_PACKED_SIZE = 35, TAG_PACKED = 36 }; /* DT_RELRSZ and DT_RELR, which older headers lack */

    if (!map_library(library, descriptor))
        return false;
    errno = ENOEXEC;
    if (!dynamic_value(library->l_ld, DT_GNU_HASH))
        return false;
    relocate_packed((char *)library->l_addr, dynamic_value(library->l_ld, TAG_PACKED),
                    dynamic_value(library->l_ld, TAG_PACKED_SIZE));
    return relocate(library, DT_RELA, DT_RELASZ, resolve) && relocate(library, DT_JMPREL, DT_PLTRELSZ, resolve);
}
