/* A copy of a live process's written pages, as a source. Copying is many times faster than the analysis, so a process
 * that is about to end need not wait for that. The constant pages of modules are left to their files. */
#include <fcntl.h>

#include "base/search.h"
#include "process/files.h"
#include "snapshot/source/module_files.h"
#include "snapshot/source/page_copy.h"
#include "snapshot/source/process_source.h"

/* A module's file, which must be found again once the process is gone. */
struct kept_file {
    uint64_t header; /* where its module begins */
    dev_t device;
    ino_t inode;
    int descriptor; /* -1 if we can open the same file by its path, which saves hundreds of descriptors */
};

struct memory_copy {
    const struct source_kind *live_kind;
    struct page_copy pages;
    VECTOR(struct kept_file) files; /* sorted by address; a module that has no file has no entry */
};

static const struct kept_file *find_file(const struct memory_copy *copy, uint64_t header)
{
    size_t index = BINARY_SEARCH(each, copy->files.count, copy->files.items[each].header < header);

    return index < copy->files.count && copy->files.items[index].header == header ? &copy->files.items[index] : NULL;
}

static uint64_t probe(struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state)
{
    return extents_probe(&source->state->copy->pages.extents, address, size, state);
}

static size_t copy_out(struct memory_source *source, uint64_t address, void *bytes, size_t size)
{
    const struct memory_copy *copy = source->state->copy;

    memcpy(bytes, copy->pages.bytes + extents_offset_of(&copy->pages.extents, address), size);
    return size;
}

/* Returns -1 unless the path leads to the same file for us. */
static int open_by_path(const struct memory_source *source, const struct kept_file *file, const char *path)
{
    int descriptor = process_open_under(-1, path, &source->state->process->user);
    struct stat status;

    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_dev == file->device &&
        status.st_ino == file->inode)
        return descriptor;
    cleanup_close(&descriptor);
    return -1;
}

static struct elf_file *open_file(struct memory_source *source, const struct process_mapping *header)
{
    const struct kept_file *file = find_file(source->state->copy, header->start);

    if (!file)
        return NULL;
    if (file->descriptor >= 0)
        return module_file_adopt(fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0), header);
    return module_file_adopt(open_by_path(source, file, header->path), header);
}

static void visit_kernel_roots(struct memory_source *source, kernel_root_visitor *visit, void *context)
{
    VECTOR_EACH (value, &source->state->copy->pages.kernel_roots)
        visit(*value, context);
}

static void copy_destroy(struct memory_copy *copy)
{
    page_copy_deinit(&copy->pages);
    VECTOR_EACH (file, &copy->files)
        cleanup_close(&file->descriptor);
    VECTOR_FREE(&copy->files);
    free(copy);
}

static void close_copy(struct memory_source *source)
{
    source->state->copy->live_kind->close(source);
    copy_destroy(source->state->copy);
}

static const struct source_kind copied_kind = {.probe = probe,
                                               .copy = copy_out,
                                               .open_file = open_file,
                                               .visit_kernel_roots = visit_kernel_roots,
                                               .close = close_copy};

static void keep_files(struct memory_source *source, struct memory_copy *copy)
{
    VECTOR_EACH (module_file, &source->state->files.list) {
        const struct process_mapping *header = &(*module_file)->header;
        struct elf_file *elf = copy->live_kind->open_file(source, header);

        if (!elf)
            continue;
        struct kept_file file = {header->start, elf->status.st_dev, elf->status.st_ino, -1};
        AUTO_CLOSE int by_path = open_by_path(source, &file, header->path);
        if (by_path < 0) {
            file.descriptor = elf->descriptor;
            elf->descriptor = -1;
        }
        *VECTOR_ADD(&copy->files) = file;
        elf_file_destroy(elf);
    }
}

bool memory_source_copy(struct memory_source *source, uint64_t most_bytes)
{
    if (source->is_copy || source->state->core)
        return true;
    if (page_copy_estimate(source) > most_bytes)
        return false;
    struct memory_copy *copy = memory_allocate(1, sizeof *copy);
    AUTO_FREE bool *lacks_file = memory_allocate(source->modules.count, sizeof *lacks_file);

    copy->live_kind = source->state->kind;
    keep_files(source, copy);
    for (size_t module = 0; module < source->modules.count; module++)
        lacks_file[module] = !find_file(copy, source->modules.items[module].start);
    if (!page_copy_take(&copy->pages, source, lacks_file, most_bytes)) {
        copy_destroy(copy);
        return false;
    }
    source->state->copy = copy;
    source->state->kind = &copied_kind;
    source->is_copy = true;
    source->is_still = copy->pages.is_of_one_moment;
    memory_source_forget(source);
    return true;
}
