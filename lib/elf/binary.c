#include "elf/binary.h"

#include <errno.h>

#include "base/constants.h"
#include "elf/debug_file.h"
#include "elf/symbol_index.h"

#define IMAGE_NAME "the image in memory"

enum { MAX_COPIES = 16 };

struct binary {
    struct elf_file *file;
    bool is_loaded;
    struct elf_file *debug_file;   /* may be NULL */
    struct debug_info *debug_info; /* may be NULL */
    struct symbol_index symbols;
    VECTOR(const char *) original_names;
    struct map original_of_clone; /* by the address of the clone's name */
};

static bool check_identity(const struct elf_file *file, const struct binary_identity *identity, struct error *error)
{
    const struct stat *status = &file->status;
    uint64_t modified_ns = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
    const char *difference = NULL;

    if (identity->build_id_size) {
        if (!elf_file_has_build_id(file, identity->build_id, identity->build_id_size))
            difference = "build id";
    } else if (!identity->inode) {
        return error_set(error, "%s cannot be verified: the process gave no build id and no inode", file->path);
    } else if (identity->inode != status->st_ino) {
        difference = "inode";
    } else if (identity->size && identity->size != (uint64_t)status->st_size) {
        difference = "size";
    } else if (identity->size && identity->modified_ns != modified_ns) {
        difference = "modification time";
    }
    if (difference)
        return error_set(error, "%s is not the file that the process loaded: its %s differs", file->path, difference);
    return true;
}

struct binary *binary_open(int descriptor, const char *path, const struct binary_identity *identity,
                           struct error *error)
{
    struct elf_file *file = elf_file_create(descriptor, path, error);

    if (!file || (identity && !check_identity(file, identity, error))) {
        elf_file_destroy(file);
        return NULL;
    }
    struct binary *binary = memory_allocate(1, sizeof *binary);
    binary->file = file;
    return binary;
}

/* The size is set first, so that a limit on it shows as an error and not as a short write. */
struct binary *binary_open_image(const void *image, size_t size, struct error *error)
{
    int descriptor = memfd_create("memtrack-image", MFD_CLOEXEC);

    if (descriptor >= 0 && ftruncate(descriptor, (off_t)size) == 0 && write(descriptor, image, size) == (ssize_t)size)
        return binary_open(descriptor, IMAGE_NAME, NULL, error);
    error_set(error, "cannot copy " IMAGE_NAME ": %s", strerror(errno));
    cleanup_close(&descriptor);
    return NULL;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    map_deinit(&binary->original_of_clone);
    VECTOR_FREE(&binary->original_names);
    symbol_index_deinit(&binary->symbols);
    debug_info_destroy(binary->debug_info);
    elf_file_destroy(binary->debug_file);
    elf_file_destroy(binary->file);
    free(binary);
}

const struct elf_file *binary_file(const struct binary *binary)
{
    return binary->file;
}

static void load(struct binary *binary)
{
    if (!elf_file_has_dwarf(binary->file))
        binary->debug_file = debug_file_find(binary->file);
    binary->debug_info = debug_info_create(binary->debug_file ? binary->debug_file : binary->file);
    symbol_index_init(&binary->symbols, binary->file, binary->debug_file);
    binary->is_loaded = true;
}

static const char *find_original(struct binary *binary, uint64_t offset, const char *clone)
{
    uint64_t starts[MAX_COPIES];
    size_t count = debug_info_copies(binary->debug_info, offset, starts, MAX_COPIES);

    for (size_t index = 0; index < count; index++) {
        struct symbol_name symbol = symbol_index_find(&binary->symbols, starts[index]);

        if (symbol.text && !symbol.is_clone && !symbol.size_guessed)
            return symbol.text;
    }
    return clone;
}

/* A compiler's clone lacks the aliases of its original, so only DWARF shows that _IO_new_fclose.cold is fclose. */
static const char *name_clone(struct binary *binary, uint64_t offset, const char *clone)
{
    const char **name = VECTOR_FOR_KEY(&binary->original_names, &binary->original_of_clone, (uintptr_t)clone);

    if (!*name)
        *name = find_original(binary, offset, clone);
    return *name;
}

static const char *name_outermost(struct binary *binary, uint64_t offset)
{
    struct symbol_name symbol = symbol_index_find(&binary->symbols, offset);

    if (!binary->debug_info)
        return symbol.text;
    if (!symbol.text || symbol.size_guessed) {
        const char *name = debug_info_function(binary->debug_info, offset);

        return name ? name : symbol.text;
    }
    return symbol.is_clone && !symbol.is_mangled ? name_clone(binary, offset, symbol.text) : symbol.text;
}

size_t binary_lookup(struct binary *binary, uint64_t offset, struct source_frame frames[MAX_INLINE_DEPTH])
{
    if (!binary->is_loaded)
        load(binary);
    size_t count = binary->debug_info ? debug_info_lookup(binary->debug_info, offset, frames) : 0;
    const char *function = name_outermost(binary, offset);

    if (!count && function)
        frames[count++] = (struct source_frame){0};
    if (count)
        frames[count - 1].function = function;
    return count;
}

bool binary_is_unchanged(struct binary *binary)
{
    return elf_file_is_unchanged(binary->file) && (!binary->debug_file || elf_file_is_unchanged(binary->debug_file));
}
