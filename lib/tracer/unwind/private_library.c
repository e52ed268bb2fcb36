#include "tracer/unwind/private_library.h"

#include <string.h>

#include "tracer/system/system.h"

enum { PAGE = 4096, MAX_SEGMENTS = 16 };

struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MAX_SEGMENTS];
};

static size_t page_down(size_t offset)
{
    return offset & ~(size_t)(PAGE - 1);
}

static size_t page_up(size_t offset)
{
    return page_down(offset + PAGE - 1);
}

static bool read_headers(int descriptor, struct headers *headers)
{
    const Elf64_Ehdr *file = &headers->file;

    errno = ENOEXEC;
    return system_call(SYS_pread64, descriptor, headers, sizeof *headers, 0) == sizeof *headers &&
           memcmp(file->e_ident, ELFMAG, SELFMAG) == 0 && file->e_ident[EI_CLASS] == ELFCLASS64 &&
           file->e_machine == EM_X86_64 && file->e_type == ET_DYN && file->e_phoff == sizeof *file &&
           file->e_phnum <= MAX_SEGMENTS;
}

/* The reservation underneath is zeroed and writable, so it serves as .bss. */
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

/* Returns the dynamic section, or NULL. */
static const Elf64_Dyn *map_library(struct private_library *library, int descriptor)
{
    struct headers headers;
    const Elf64_Dyn *dynamic = NULL;
    size_t size = 0;

    if (!read_headers(descriptor, &headers))
        return NULL;
    const Elf64_Phdr *end = headers.segments + headers.file.e_phnum;
    for (const Elf64_Phdr *segment = headers.segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            size = page_up(segment->p_vaddr + segment->p_memsz);
    if (!(library->base = system_map(size)))
        return NULL;
    for (const Elf64_Phdr *segment = headers.segments; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && !map_segment(library->base, segment, descriptor))
            return NULL;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const Elf64_Dyn *)(library->base + segment->p_vaddr);
    }
    return dynamic;
}

static Elf64_Xword dynamic_value(const Elf64_Dyn *dynamic, Elf64_Sxword tag)
{
    while (dynamic->d_tag != DT_NULL && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag == tag ? dynamic->d_un.d_val : 0;
}

/* The last symbol ends the chain of the last bucket that has one. */
static size_t count_symbols(const uint32_t *hash_table)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEADER_SIZE = 4 };
    const uint32_t *buckets = hash_table + HEADER_SIZE + (size_t)hash_table[FILTER_WORDS] * 2;
    const uint32_t *chains = buckets + hash_table[BUCKET_COUNT];
    uint32_t last = hash_table[FIRST_SYMBOL];

    for (const uint32_t *bucket = buckets; bucket < chains; bucket++)
        last = *bucket > last ? *bucket : last;
    while (!(chains[last - hash_table[FIRST_SYMBOL]] & 1))
        last++;
    return last + 1;
}

static bool relocate(const struct private_library *library, size_t offset, size_t size, import_resolver *resolve)
{
    const Elf64_Rela *relocations = (const Elf64_Rela *)(library->base + offset);

    for (const Elf64_Rela *entry = relocations; entry < relocations + size / sizeof *entry; entry++) {
        const Elf64_Sym *symbol = &library->symbols[ELF64_R_SYM(entry->r_info)];
        char **slot = (char **)(library->base + entry->r_offset);

        switch (ELF64_R_TYPE(entry->r_info)) {
        case R_X86_64_RELATIVE:
            *slot = library->base + entry->r_addend;
            break;
        case R_X86_64_64:
        case R_X86_64_GLOB_DAT:
        case R_X86_64_JUMP_SLOT:
            *slot = symbol->st_shndx != SHN_UNDEF
                        ? library->base + symbol->st_value
                        : resolve(library->names + symbol->st_name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK);
            *slot += entry->r_addend;
            break;
        case R_X86_64_NONE:
        case R_X86_64_DTPMOD64: /* TLS is for caches that the tracer never turns on */
        case R_X86_64_DTPOFF64:
        case R_X86_64_TLSDESC:
            break;
        default:
            return false;
        }
    }
    return true;
}

/* Packed relative relocations: an even word is an offset, and an odd one a bitmap of the 63 slots after the last. */
static void relocate_packed(const struct private_library *library, size_t offset, size_t size)
{
    enum { SLOTS_PER_BITMAP = 63 };
    const uint64_t *words = (const uint64_t *)(library->base + offset);
    uintptr_t *slot = (uintptr_t *)library->base;

    for (const uint64_t *word = words; word < words + size / sizeof *word; word++) {
        if (!(*word & 1)) {
            slot = (uintptr_t *)(library->base + *word);
            *slot++ += (uintptr_t)library->base;
            continue;
        }
        for (unsigned bit = 1; bit <= SLOTS_PER_BITMAP; bit++, slot++)
            if (*word >> bit & 1)
                *slot += (uintptr_t)library->base;
    }
}

bool private_library_load(struct private_library *library, int descriptor, import_resolver *resolve)
{
    enum { TAG_PACKED_SIZE = 35, TAG_PACKED = 36 }; /* DT_RELRSZ and DT_RELR, which older headers lack */
    const Elf64_Dyn *dynamic = map_library(library, descriptor);

    if (!dynamic)
        return false;
    errno = ENOEXEC;
    if (!dynamic_value(dynamic, DT_GNU_HASH))
        return false;
    library->symbols = (const Elf64_Sym *)(library->base + dynamic_value(dynamic, DT_SYMTAB));
    library->symbol_count = count_symbols((const uint32_t *)(library->base + dynamic_value(dynamic, DT_GNU_HASH)));
    library->names = library->base + dynamic_value(dynamic, DT_STRTAB);
    relocate_packed(library, dynamic_value(dynamic, TAG_PACKED), dynamic_value(dynamic, TAG_PACKED_SIZE));
    return relocate(library, dynamic_value(dynamic, DT_RELA), dynamic_value(dynamic, DT_RELASZ), resolve) &&
           relocate(library, dynamic_value(dynamic, DT_JMPREL), dynamic_value(dynamic, DT_PLTRELSZ), resolve);
}

void *private_library_find(const struct private_library *library, const char *name)
{
    for (const Elf64_Sym *symbol = library->symbols; symbol < library->symbols + library->symbol_count; symbol++)
        if (symbol->st_shndx != SHN_UNDEF && strcmp(library->names + symbol->st_name, name) == 0)
            return library->base + symbol->st_value;
    return NULL;
}
