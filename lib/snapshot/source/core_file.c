#include "snapshot/source/core_file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/byte_reader.h"
#include "base/sort.h"
#include "elf/elf_file.h"
#include "scan/mapping_kinds.h"
#include "scan/page_states.h"

enum { SMALLEST_PAGE = 1 << 12, LARGEST_PAGE = 1 << 16, MOST_NOTE_BYTES = 1 << 28, MOST_SEGMENTS = 1 << 22 };

/* No process maps anything higher unless it asks to, and what lies there is the kernel's. */
#define HIGHEST_ADDRESS (UINT64_C(1) << 48)

static size_t read_bytes(const struct core_file *core, uint64_t offset, void *bytes, size_t size)
{
    return byte_reader_read(byte_reader_of_descriptor(core->descriptor), offset, bytes, size);
}

static uint64_t bytes_from(const struct core_file *core, uint64_t offset)
{
    uint64_t size = (uint64_t)core->status.st_size;

    return size - MIN(offset, size);
}

/* Returns the command that unpacks a file which begins with these bytes, or NULL. */
static const char *find_unpacker(const void *start)
{
    static const struct {
        const char *magic;
        const char *command;
    } formats[] = {
        {"\x28\xb5\x2f\xfd", "zstd -d"},
        {"\x04\x22\x4d\x18", "lz4 -d"},
        {"\xfd\x37\x7a\x58\x5a", "xz -d"},
        {"\x1f\x8b", "gzip -d"},
        {"BZh", "bzip2 -d"},
        {"ProblemType:", "apport-unpack"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(formats); index++)
        if (memcmp(start, formats[index].magic, strlen(formats[index].magic)) == 0)
            return formats[index].command;
    return NULL;
}

static bool report_damage(const struct core_file *core, const char *damage, struct error *error)
{
    return error_set(error,
                     "%s is cut short or damaged: %s; dump it again, with 'ulimit -c unlimited' and room on the disk",
                     core->path, damage);
}

static bool read_header(const struct core_file *core, Elf64_Ehdr *header, struct error *error)
{
    *header = (Elf64_Ehdr){0};
    size_t size = read_bytes(core, 0, header, sizeof *header);
    const char *unpacker = find_unpacker(header);

    if (unpacker)
        return error_set(error, "%s is compressed; unpack it with '%s' first", core->path, unpacker);
    bool is_elf = memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
    if (is_elf && size < sizeof *header)
        return report_damage(core, "it ends in its header", error);
    uint16_t type = header->e_ident[EI_DATA] == NATIVE_ELF_DATA ? header->e_type : __builtin_bswap16(header->e_type);
    if (!is_elf || type != ET_CORE)
        return error_set(error, "%s is not a core file; give a pid, or a file that the kernel or gcore has dumped",
                         core->path);
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_set(error,
                         "%s is of a 32-bit program, and snapshots read only 64-bit ones; use a 64-bit build of it",
                         core->path);
    if (core_native_machine == EM_NONE)
        return error_set(error, "this build of memtrack cannot read %s; core files need one for x86-64 or AArch64",
                         core->path);
    if (header->e_ident[EI_DATA] != NATIVE_ELF_DATA || header->e_machine != core_native_machine)
        return error_set(error, "%s is from another kind of processor; read it with memtrack on a machine of that kind",
                         core->path);
    return true;
}

/* A count that does not fit in the header is in the first section's. Linux writes that last, so it may be cut off, but
 * it also puts the notes, which are the first segment, right after the table. */
static uint64_t count_segments(const struct core_file *core, const Elf64_Ehdr *header)
{
    Elf64_Shdr section;
    Elf64_Phdr first;

    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    if (header->e_shoff && read_bytes(core, header->e_shoff, &section, sizeof section) == sizeof section)
        return section.sh_info;
    if (read_bytes(core, header->e_phoff, &first, sizeof first) == sizeof first && first.p_type == PT_NOTE)
        return (first.p_offset - header->e_phoff) / sizeof first;
    return 0;
}

static void read_notes(struct core_file *core, const Elf64_Phdr *segment, uint64_t *allowance)
{
    size_t size = (size_t)MIN(MIN(segment->p_filesz, bytes_from(core, segment->p_offset)), *allowance);
    AUTO_FREE uint8_t *bytes = memory_allocate(size, 1);

    *allowance -= size;
    core_notes_parse(&core->notes, bytes, read_bytes(core, segment->p_offset, bytes, size));
}

bool core_file_is_valid_range(const struct core_file *core, uint64_t start, uint64_t end)
{
    return start < end && end <= HIGHEST_ADDRESS && start % core->page_size == 0 && end % core->page_size == 0;
}

static void add_segment(struct core_file *core, const Elf64_Phdr *header)
{
    struct core_segment segment = {header->p_vaddr, header->p_vaddr + header->p_memsz, header->p_offset,
                                   .dumped = MIN(header->p_filesz, header->p_memsz)};

    segment.dumped -= segment.dumped % core->page_size;
    segment.protection = (header->p_flags & PF_R ? PROT_READ : 0) | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                         (header->p_flags & PF_X ? PROT_EXEC : 0);
    if (core_file_is_valid_range(core, segment.start, segment.end))
        *VECTOR_ADD(&core->segments) = segment;
}

/* If segments shared their bytes, a small file could stand for any amount of memory. */
static bool check_segments(const struct core_file *core, struct error *error)
{
    uint64_t end = 0;
    uint64_t stored = 0;

    VECTOR_EACH (segment, &core->segments) {
        stored += MIN(segment->dumped, bytes_from(core, segment->offset));
        if (segment->start < end || stored > (uint64_t)core->status.st_size)
            return report_damage(core, "its segments overlap", error);
        end = segment->end;
    }
    return stored || report_damage(core, "it has no memory in it", error);
}

static bool read_segments(struct core_file *core, const Elf64_Ehdr *header, struct error *error)
{
    uint64_t count = count_segments(core, header);
    uint64_t allowance = MIN(MOST_NOTE_BYTES, (uint64_t)core->status.st_size);

    if (header->e_phentsize != sizeof(Elf64_Phdr) || !count || count > MOST_SEGMENTS ||
        count * sizeof(Elf64_Phdr) > bytes_from(core, header->e_phoff))
        return report_damage(core, "it lacks its list of segments", error);
    AUTO_FREE Elf64_Phdr *table = memory_allocate((size_t)count, sizeof *table);
    read_bytes(core, header->e_phoff, table, (size_t)count * sizeof *table);
    for (size_t index = 0; index < count; index++)
        if (table[index].p_type == PT_NOTE)
            read_notes(core, &table[index], &allowance);
    core->page_size = core->notes.page_size;
    if (!core->notes.threads.count || core->page_size < SMALLEST_PAGE || core->page_size > LARGEST_PAGE ||
        !powerof2(core->page_size))
        return report_damage(core, "it lacks the notes that describe a process", error);
    for (size_t index = 0; index < count; index++)
        if (table[index].p_type == PT_LOAD)
            add_segment(core, &table[index]);
    VECTOR_SORT_BY(&core->segments, start, SORT_ASCENDING);
    return check_segments(core, error);
}

bool core_file_open(struct core_file *core, const char *path, struct error *error)
{
    Elf64_Ehdr header;

    *core = (struct core_file){.descriptor = -1, .path = text_copy(path)};
    if (stat(path, &core->status) == 0 && !S_ISREG(core->status.st_mode))
        return error_set(error, "%s is not a regular file; give a pid, or a core file that is saved on a disk", path);
    core->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (core->descriptor < 0 || fstat(core->descriptor, &core->status) != 0)
        return error_set(error, "cannot read %s: %s; give a pid, or a core file that you may read", path,
                         strerror(errno));
    return read_header(core, &header, error) && read_segments(core, &header, error);
}

void core_file_deinit(struct core_file *core)
{
    cleanup_close(&core->descriptor);
    free(core->path);
    core_notes_deinit(&core->notes);
    VECTOR_FREE(&core->segments);
    VECTOR_FREE(&core->extents.list);
}

/* `from` and `to` count from the segment's start. */
static void add_extent(struct core_file *core, const struct core_segment *segment, uint64_t from, uint64_t to,
                       uint8_t state)
{
    extents_add(&core->extents,
                (struct extent){segment->start + from, segment->start + to, segment->offset + from, state});
}

static void add_pages_with_data(struct core_file *core, const struct core_segment *segment, uint64_t size,
                                uint8_t state)
{
    for (uint64_t from = 0; from < size;) {
        off_t data = lseek(core->descriptor, (off_t)(segment->offset + from), SEEK_DATA);
        off_t hole = data < 0 ? -1 : lseek(core->descriptor, data, SEEK_HOLE);

        if (hole <= data || (uint64_t)data - segment->offset >= size)
            return;
        uint64_t to = MIN(size, roundup((uint64_t)hole - segment->offset, core->page_size));
        from = (uint64_t)data - segment->offset;
        add_extent(core, segment, from - from % core->page_size, to, state);
        from = to;
    }
}

static void add_pages_not_zero(struct core_file *core, const struct core_segment *segment, uint64_t size, uint8_t state)
{
    enum { READ_SIZE = 1 << 18 };
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, (size_t)MIN(size, READ_SIZE) + 1, 1);
    size_t page_size = (size_t)core->page_size;

    for (uint64_t from = 0; from < size; from += READ_SIZE) {
        size_t count = read_bytes(core, segment->offset + from, bytes, (size_t)MIN(size - from, READ_SIZE));

        for (size_t page = 0; page + page_size <= count; page += page_size)
            if (bytes[page] || memcmp(bytes + page, bytes + page + 1, page_size - 1) != 0)
                add_extent(core, segment, from + page, from + page + page_size, state);
    }
}

/* Only the pages of a file that the process may have changed count as its own. */
static uint8_t state_of_dumped(const struct process_mapping *mapping)
{
    bool is_constant = !(mapping->protection & PROT_WRITE) && (mapping->protection & PROT_EXEC || !mapping->offset);

    return PAGE_RESIDENT | (mapping->shared || (!mapping_is_anonymous(mapping) && is_constant) ? PAGE_OF_FILE : 0);
}

/* Linux leaves a hole for a page that was never touched. In a file that has no holes, because it was copied, unpacked
 * or written by an older gdb, a page of zeros is taken for such a page. */
void core_file_find_extents(struct core_file *core, const struct process_maps *maps)
{
    off_t first_hole = lseek(core->descriptor, 0, SEEK_HOLE);
    bool has_holes = first_hole >= 0 && first_hole < core->status.st_size;

    VECTOR_EACH (segment, &core->segments) {
        const struct process_mapping *mapping = process_maps_find(maps, segment->start);
        uint64_t stored = MIN(segment->dumped, bytes_from(core, segment->offset));
        uint8_t state = state_of_dumped(mapping);

        stored -= stored % core->page_size;
        if (!mapping_is_anonymous(mapping) && !mapping->shared)
            add_extent(core, segment, 0, stored, state);
        else if (has_holes)
            add_pages_with_data(core, segment, stored, state);
        else
            add_pages_not_zero(core, segment, stored, state);
        /* The constant pages of a module can still be had from its file. */
        if (!(state & PAGE_OF_FILE) || mapping->shared)
            add_extent(core, segment, stored, segment->dumped, PAGE_SWAPPED);
    }
}
