#include "snapshot/source/module_files.h"

struct module_file *module_file_create(const struct process_mapping *header)
{
    struct module_file *file = memory_allocate(1, sizeof *file);

    file->header = *header;
    file->header.path = text_copy(header->path);
    return file;
}

static void close_file(struct module_file **place)
{
    if (!*place)
        return;
    elf_file_destroy((*place)->elf);
    (*place)->elf = NULL;
    *place = NULL;
}

void module_file_destroy(struct module_files *files, struct module_file *file)
{
    for (size_t index = 0; index < MOST_OPEN_MODULE_FILES; index++)
        if (files->open[index] == file)
            close_file(&files->open[index]);
    free((char *)file->header.path);
    free(file);
}

void module_files_deinit(struct module_files *files)
{
    VECTOR_EACH (file, &files->list)
        module_file_destroy(files, *file);
    VECTOR_FREE(&files->list);
}

static void open_file(struct memory_source *source, struct module_file *file)
{
    struct module_files *files = &source->state->files;
    struct module_file **place = &files->open[files->next_open];

    close_file(place);
    file->elf = source->state->kind->open_file(source, &file->header);
    file->is_missing = !file->elf;
    if (file->is_missing)
        return;
    *place = file;
    files->next_open = (files->next_open + 1) % MOST_OPEN_MODULE_FILES;
}

bool module_file_read(struct memory_source *source, struct module_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (!file->elf && !file->is_missing)
        open_file(source, file);
    if (!file->elf)
        return false;
    size_t count = byte_reader_read(byte_reader_of_descriptor(file->elf->descriptor), offset, bytes, size);
    memset((char *)bytes + count, 0, size - count);
    return true;
}

struct elf_file *module_file_adopt(int descriptor, const struct process_mapping *header)
{
    struct error ignored;

    return descriptor < 0 ? NULL : elf_file_create(descriptor, header->path, &ignored);
}

/* Reads only what the target itself has, at an offset in the file. */
static bool read_mapped(struct memory_source *source, const struct process_mapping *header, uint64_t offset,
                        void *bytes, size_t size)
{
    uint64_t length = header->end - header->start;
    enum page_content content;

    return offset < length && size <= length - offset &&
           source_fetch(source, header, NULL, header->start + offset, bytes, size, &content) == size &&
           content != CONTENT_MISSING;
}

/* A file without a build id, as conda's are, is known by its first page, which has the size of each of its parts. */
static bool is_same_build(struct memory_source *source, const struct elf_file *elf,
                          const struct process_mapping *header)
{
    uint8_t mapped[CACHE_LINE_SIZE];
    uint8_t stored[CACHE_LINE_SIZE];
    size_t size = (size_t)MIN(elf->status.st_size, CACHE_LINE_SIZE);

    if (elf->build_id.size && read_mapped(source, header, elf->build_id_offset, mapped, elf->build_id.size))
        return elf_file_has_build_id(elf, mapped, elf->build_id.size);
    return read_mapped(source, header, 0, mapped, size) && elf_file_read(elf, 0, stored, size) &&
           memcmp(mapped, stored, size) == 0;
}

struct elf_file *module_file_adopt_if_same(struct memory_source *source, int descriptor,
                                           const struct process_mapping *header)
{
    struct elf_file *elf = module_file_adopt(descriptor, header);

    if (!elf || is_same_build(source, elf, header))
        return elf;
    elf_file_destroy(elf);
    return NULL;
}
