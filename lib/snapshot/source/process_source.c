#include "snapshot/source/process_source.h"

#include <errno.h>
#include <fcntl.h>

#include "inject/access.h"
#include "process/files.h"
#include "process/proc.h"
#include "process/spare_descriptors.h"
#include "scan/mapping_kinds.h"
#include "snapshot/source/module_files.h"
#include "snapshot/source/modules.h"
#include "snapshot/source/regions.h"

/* Nothing is mapped at this address, so reading it fails. Only an address space that is gone gives the end of a file.
 */
void process_source_check_for_end(struct memory_source *source)
{
    char byte;

    if (pread(source->state->process->memory, &byte, sizeof byte, 0) == 0)
        source->state->has_ended = true;
}

/* Without pagemap, the region's states are all that is known. A file's pages are then taken to be the process's own,
 * unless they are code. */
static uint64_t probe_estimate(const struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state)
{
    const struct source_region *region = memory_source_region(source, address);
    const struct process_mapping *mapping = process_maps_find(&source->state->maps, address);
    uint64_t page_size = source->page_size;

    *state = PAGE_RESIDENT;
    if (!region)
        return size;
    if (!mapping->shared && !mapping_is_anonymous(mapping) && mapping->protection & PROT_EXEC) {
        *state = 0;
        return size;
    }
    uint64_t page = (address - region->start) / page_size;
    uint64_t end = MIN(address + size, region->end);
    bool is_used = page_states_get(&region->states, page);
    while (region->start + page * page_size < end && (page_states_get(&region->states, page) != 0) == is_used)
        page++;
    *state = is_used ? PAGE_RESIDENT : 0;
    return MIN(end, region->start + page * page_size) - address;
}

static uint64_t probe(struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state)
{
    uint64_t skipped = address % source->page_size;

    if (source->state->has_estimated_states)
        return probe_estimate(source, address, size, state);
    uint64_t pages =
        page_reader_probe(&source->state->process->pages, address, howmany(skipped + size, source->page_size), state);
    if (pages)
        return MIN(size, pages * source->page_size - skipped);
    process_source_check_for_end(source);
    *state = PAGE_SWAPPED;
    return size;
}

static size_t copy(struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    ssize_t count = pread(source->state->process->memory, bytes, size, (off_t)address);

    if (count == 0)
        source->state->has_ended = true;
    return count > 0 ? (size_t)count : 0;
}

static struct page_states read_states(struct memory_source *source, const struct process_mapping *mapping,
                                      uint64_t start, uint64_t end)
{
    return page_reader_read(&source->state->process->pages, mapping->start, start, end);
}

/* After a chroot, the paths of a process's mappings begin with that of its root. */
static const char *skip_root(int32_t tid, const char *path)
{
    AUTO_FREE char *link = text_format("/proc/%d/root", tid);
    char root[PATH_MAX];
    ssize_t length = readlink(link, root, sizeof root);

    if (length <= 1 || strncmp(path, root, (size_t)length) != 0 || path[length] != '/')
        return path;
    return path + length;
}

/* Only root may open a mapping's own file. For others it is found by its path, and on some file systems, such as those
 * of containers, its inode is not the mapping's. */
static struct elf_file *open_file(struct memory_source *source, const struct process_mapping *header)
{
    const struct live_process *process = source->state->process;
    int descriptor = process_open_mapped_file(process->pages.tid, header, &process->user);

    if (descriptor >= 0)
        return module_file_adopt(descriptor, header);
    descriptor = process_open_path(process->pages.tid, skip_root(process->pages.tid, header->path), &process->user);
    return module_file_adopt_if_same(source, descriptor, header);
}

/* Fails with errno set, and leaves the mappings as they were. */
static bool read_maps(struct memory_source *source)
{
    struct source_state *state = source->state;
    struct process_maps maps = {0};
    int32_t tid = 0;

    errno = 0;
    if (credentials_assume(&state->process->user))
        tid = address_space_read_maps(source->pid, &maps);
    credentials_drop();
    if (!tid) {
        process_maps_deinit(&maps);
        return false;
    }
    state->process->pages.tid = tid;
    process_maps_deinit(&state->maps);
    state->maps = maps;
    return true;
}

static void read_layout(struct memory_source *source, bool with_modules)
{
    struct source_state *state = source->state;
    struct live_process *process = state->process;

    regions_forget(source);
    page_reader_rewind(&process->pages);
    if (!state->has_estimated_states)
        regions_join_mappings(&state->maps);
    if (with_modules)
        modules_find(source);
    regions_read(source);
    if (process->pages.tid != source->pid)
        thread_stacks_end_main(&source->stacks, process->pages.tid);
    process_source_check_for_end(source);
}

void process_source_read_again(struct memory_source *source, bool with_modules)
{
    if (read_maps(source))
        read_layout(source, with_modules);
    else
        source->state->has_ended = true;
}

static void refresh(struct memory_source *source)
{
    process_source_read_again(source, false);
}

static void visit_kernel_roots(struct memory_source *source, kernel_root_visitor *visit, void *context)
{
    kernel_roots_visit(source->state->process->pages.tid, visit, context);
}

static void close_process(struct memory_source *source)
{
    struct live_process *process = source->state->process;

    credentials_deinit(&process->user);
    page_reader_deinit(&process->pages);
    cleanup_close(&process->memory);
    free(process);
}

static const struct source_kind live_kind = {probe,        copy, read_states, open_file, refresh, visit_kernel_roots,
                                             close_process};

/* Fails with errno set. */
static bool open_memory(struct memory_source *source)
{
    struct live_process *process = source->state->process;

    if (!credentials_assume(&process->user))
        return false;
    process->memory = proc_open(process->pages.tid, O_RDONLY, "mem");
    if (process->memory >= 0) {
        process->pages.pagemap = proc_open(process->pages.tid, O_RDONLY, "pagemap");
        source->state->has_estimated_states = process->pages.pagemap < 0 && errno == ENOENT;
    }
    credentials_drop();
    return process->pages.pagemap >= 0 || source->state->has_estimated_states;
}

bool process_source_report_end(struct error *error)
{
    return error_set(error, "it has ended or has started another program; find its pid with ps, and try again");
}

static bool explain_failure(int32_t pid, int error_number, struct error *error)
{
    if (error_number == EMFILE || error_number == ENFILE)
        return error_set(error, SPARE_DESCRIPTORS_ADVICE);
    if (!access_check_process(pid, error))
        return false;
    if (error_number != EACCES && error_number != EPERM)
        return process_source_report_end(error);
    return access_explain_denial(pid, "take the snapshot", "take a snapshot of a core file instead", error);
}

/* The stack of a 64-bit process is far above 4 GiB. */
static bool has_32_bits(const struct process_maps *maps)
{
    return maps->mappings.items[maps->mappings.count - 1].start <= UINT32_MAX;
}

bool memory_source_open_process(struct memory_source *source, const struct scan_target *target, struct error *error)
{
    struct live_process *process = memory_allocate(1, sizeof *process);

    source_init(source, &live_kind);
    source->pid = target->pid;
    source->state->process = process;
    source->state->tracer_ranges = target->tracer_ranges;
    process->memory = -1;
    process->pages = (struct page_reader){.pagemap = -1, .page_size = source->page_size, .omits_zero_pages = true};
    if (target->user)
        credentials_copy(&process->user, target->user);
    if (sizeof(void *) != WORD)
        return error_set(error, "a 32-bit build of memtrack cannot take snapshots; use a 64-bit build");
    if (!access_check_process(target->pid, error))
        return false;
    /* The mappings are read again once the memory is open, so that an exec between the two cannot go unnoticed. */
    if (!read_maps(source) || !open_memory(source) || !read_maps(source))
        return explain_failure(target->pid, errno, error);
    if (has_32_bits(&source->state->maps))
        return error_set(error,
                         "it is a 32-bit program, and snapshots read only 64-bit ones; use a 64-bit build of it");
    read_layout(source, true);
    return !source->state->has_ended || process_source_report_end(error);
}
