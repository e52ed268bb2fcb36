/* A core file as a source. It has less than /proc/PID/maps does, so this works out which mappings were shared, which
 * was the main thread's stack, and which was [heap]. */
#include "base/constants.h"
#include "base/sort.h"
#include "base/text.h"
#include "process/files.h"
#include "scan/mapping_kinds.h"
#include "snapshot/source/core_file.h"
#include "snapshot/source/module_files.h"
#include "snapshot/source/modules.h"
#include "snapshot/source/regions.h"

static uint64_t probe(struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state)
{
    return extents_probe(&source->state->core->extents, address, size, state);
}

static size_t copy(struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    const struct core_file *core = source->state->core;
    uint64_t offset = extents_offset_of(&core->extents, address);
    size_t count = byte_reader_read(byte_reader_of_descriptor(core->descriptor), offset, bytes, size);

    if (count < size)
        source->state->has_ended = true;
    return count;
}

/* What was cut off gets no states, since a damaged file may claim terabytes of it. */
static struct page_states read_states(struct memory_source *source, const struct process_mapping *mapping UNUSED,
                                      uint64_t start, uint64_t end)
{
    uint64_t pages = (end - start) / source->page_size;
    struct page_states states = {.count = howmany(pages, PAGES_PER_STRETCH)};

    states.stretches = memory_allocate(states.count, sizeof *states.stretches);
    for (uint64_t page = 0; page < pages;) {
        uint64_t address = start + page * source->page_size;
        uint8_t state;
        uint64_t count = probe(source, address, end - address, &state) / source->page_size;

        if (state & PAGE_SWAPPED) {
            source->unread_bytes += count * source->page_size;
        } else if (state) {
            uint8_t **stretch = &states.stretches[page / PAGES_PER_STRETCH];

            count = MIN(count, PAGES_PER_STRETCH - page % PAGES_PER_STRETCH);
            if (!*stretch)
                *stretch = memory_allocate(MIN(pages, PAGES_PER_STRETCH), 1);
            memset(*stretch + page % PAGES_PER_STRETCH, state, count);
        }
        page += count;
    }
    return states;
}

/* The core may be from another machine, so a file is also looked for in the core's own folder. */
static struct elf_file *open_file(struct memory_source *source, const struct process_mapping *header)
{
    const char *core_path = source->state->core->path;
    struct elf_file *elf = module_file_adopt_if_same(source, process_open_under(-1, header->path, NULL), header);

    if (elf)
        return elf;
    AUTO_FREE char *beside =
        text_format("%.*s%s", (int)(basename(core_path) - core_path), core_path, basename(header->path));
    return module_file_adopt_if_same(source, process_open_under(-1, beside, NULL), header);
}

static void close_core(struct memory_source *source)
{
    core_file_deinit(source->state->core);
    free(source->state->core);
}

static const struct source_kind core_kind = {
    .probe = probe, .copy = copy, .read_states = read_states, .open_file = open_file, .close = close_core};

/* Linux has a segment for every mapping. gdb has none for a file that it did not dump, whose protection is then unknown
 * and is taken to allow all that a module's constant parts need. */
static void list_mappings(struct core_file *core, struct process_maps *maps)
{
    size_t next_file = 0;
    uint64_t end = 0;

    VECTOR_KEEP_IF(file, &core->notes.files, core_file_is_valid_range(core, file->start, file->end));
    VECTOR_SORT_BY(&core->notes.files, start, SORT_ASCENDING);
    for (size_t index = 0; index <= core->segments.count; index++) {
        const struct core_segment *segment = index < core->segments.count ? &core->segments.items[index] : NULL;
        uint64_t start = segment ? segment->start : UINT64_MAX;
        struct process_mapping mapping = {.start = start, .path = ""};

        for (; next_file < core->notes.files.count && core->notes.files.items[next_file].start <= start; next_file++) {
            struct process_mapping file = core->notes.files.items[next_file];

            file.protection = PROT_READ | PROT_EXEC;
            file.shared = mapping_is_plain_memory(&file) && !text_starts_with(file.path, "/anon_hugepage");
            if (file.start == start) {
                mapping = file;
            } else if (file.start >= end && file.end <= start) {
                *VECTOR_ADD(&maps->mappings) = file;
                end = file.end;
            }
        }
        if (!segment)
            break;
        end = segment->end;
        mapping.end = end;
        mapping.protection = segment->protection;
        *VECTOR_ADD(&maps->mappings) = mapping;
    }
}

/* A module may have been loaded from a memfd or from /dev/shm, and its mappings are then private. */
static void unshare_code(struct process_maps *maps)
{
    CLEANUP(map_deinit) struct map with_code = {0};

    VECTOR_EACH (mapping, &maps->mappings)
        if (mapping->shared && mapping->protection & PROT_EXEC && mapping->offset)
            map_put(&with_code, mapping->inode, 1);
    VECTOR_EACH (mapping, &maps->mappings)
        if (mapping->shared && map_get(&with_code, mapping->inode))
            mapping->shared = false;
}

static void name_mapping(struct process_maps *maps, uint64_t address, const char *name)
{
    const struct process_mapping *found = process_maps_find(maps, address);

    if (found && !found->inode)
        maps->mappings.items[found - maps->mappings.items].path = name;
}

/* The kernel's own data lies right below its code, and is read-only. */
static void name_kernel_mappings(struct process_maps *maps, uint64_t vdso)
{
    const struct process_mapping *mapping = process_maps_find(maps, vdso);

    name_mapping(maps, vdso, "[vdso]");
    mapping = mapping ? process_maps_find(maps, mapping->start - 1) : NULL;
    if (mapping && mapping->protection == PROT_READ)
        name_mapping(maps, mapping->start, "[vvar]");
}

static const struct source_module *find_program(const struct memory_source *source)
{
    uint64_t address = source->state->core->notes.program_headers;

    VECTOR_EACH (module, &source->modules)
        if (module->start <= address && address < module->end)
            return module;
    return NULL;
}

/* Returns an address in [heap], or 0. glibc knows where that ends. Without its symbols, it is the first anonymous
 * memory above the program, from which Linux keeps it at most 1 GiB away. */
static uint64_t find_brk_heap(struct memory_source *source)
{
    enum { LARGEST_GAP = 1 << 30 };
    const struct source_module *program = find_program(source);
    struct mapping_reader reader = {.source = source};

    for (uint32_t index = 0; index < source->modules.count; index++) {
        const char *name = source->modules.items[index].name;
        bool is_libc = text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.");
        uint64_t variable = is_libc ? memory_source_find_export(source, index, "__curbrk") : 0;
        uint64_t end = 0;

        if (variable && byte_reader_read(mapping_reader_bytes(&reader), variable, &end, sizeof end) && end)
            return end - 1;
    }
    const struct process_mapping *next = program ? process_maps_seek(&source->state->maps, program->end) : NULL;
    bool is_heap = next && next->protection & PROT_WRITE && next->start <= program->end + LARGEST_GAP;
    return is_heap ? next->end - 1 : 0;
}

static bool has_dumped_stack(const struct core_file *core)
{
    VECTOR_EACH (segment, &core->segments)
        if (segment->start <= core->notes.random_bytes && core->notes.random_bytes < segment->end)
            return segment->dumped;
    return false;
}

static void describe_process(struct memory_source *source)
{
    const struct core_file *core = source->state->core;
    const struct core_notes *notes = &core->notes;
    const struct source_module *program = find_program(source);
    const char *name = notes->name ? notes->name : "unknown";

    source->pid = notes->pid > 0 ? notes->pid : notes->threads.items[0].tid;
    source->core.program = text_copy(program ? program->path : name);
    source->core.command = text_copy(notes->command && *notes->command ? notes->command : name);
    source->core.written_ms =
        (int64_t)core->status.st_mtim.tv_sec * MS_PER_SECOND + core->status.st_mtim.tv_nsec / NS_PER_MS;
    VECTOR_EACH (thread, &notes->threads)
        *VECTOR_ADD(&source->threads) = *thread;
}

static bool report_filtered(const char *path, const char *lacking, struct error *error)
{
    return error_set(
        error,
        "%s lacks its process's %s; dump it again, with 0x33 in /proc/PID/coredump_filter and 'ulimit -c unlimited'",
        path, lacking);
}

bool memory_source_open_core(struct memory_source *source, const char *path, struct error *error)
{
    struct core_file *core = memory_allocate(1, sizeof *core);

    source_init(source, &core_kind);
    source->state->core = core;
    source->is_still = true;
    if (!core_file_open(core, path, error))
        return false;
    if (!has_dumped_stack(core))
        return report_filtered(path, "own memory", error);
    struct process_maps *maps = &source->state->maps;
    source->page_size = core->page_size;
    list_mappings(core, maps);
    unshare_code(maps);
    core_file_find_extents(core, maps);
    name_mapping(maps, core->notes.random_bytes, "[stack]");
    regions_join_mappings(maps);
    name_kernel_mappings(maps, core->notes.vdso);
    modules_find(source);
    if (!source->modules.count)
        return report_filtered(path, "ELF headers", error);
    name_mapping(maps, find_brk_heap(source), "[heap]");
    regions_read(source);
    describe_process(source);
    return true;
}
