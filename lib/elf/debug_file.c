#include "elf/debug_file.h"

#include <fcntl.h>
#include <zlib.h>

#include "base/text.h"

#define SYSTEM_ROOT "/usr/lib/debug"

enum { CHECKSUM_CHUNK_SIZE = 1 << 16, HEX_DIGITS_PER_BYTE = 2 };

struct search {
    const struct elf_file *origin;
    struct build_id build_id;
    bool has_checksum;
    uint32_t checksum;
    char *root_list;
    VECTOR(char *) roots; /* these point into `root_list` */
    struct elf_file *found;
};

static void search_init(struct search *search, const struct elf_file *origin)
{
    const char *chosen = getenv("MEMTRACK_DEBUG_DIRS");
    char *rest = NULL;

    *search = (struct search){.origin = origin, .root_list = text_format("%s:" SYSTEM_ROOT, chosen ? chosen : "")};
    for (char *root = strtok_r(search->root_list, ":", &rest); root; root = strtok_r(NULL, ":", &rest))
        *VECTOR_ADD(&search->roots) = root;
}

static void search_deinit(struct search *search)
{
    free(search->root_list);
    VECTOR_FREE(&search->roots);
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
    AUTO_FREE uint8_t *chunk = memory_allocate(CHECKSUM_CHUNK_SIZE, 1);
    uint64_t total = (uint64_t)file->status.st_size;
    uLong checksum = 0;

    for (uint64_t done = 0; done < total; done += CHECKSUM_CHUNK_SIZE) {
        size_t size = MIN(total - done, CHECKSUM_CHUNK_SIZE);

        if (!elf_file_read(file, done, chunk, size))
            return false;
        checksum = crc32(checksum, chunk, (uInt)size);
    }
    return checksum == expected;
}

static bool is_wanted(const struct search *search, const struct elf_file *file)
{
    if (file->status.st_dev == search->origin->status.st_dev && file->status.st_ino == search->origin->status.st_ino)
        return false;
    if (search->build_id.size && file->build_id.size)
        return elf_file_has_build_id(file, search->build_id.bytes, search->build_id.size);
    return search->has_checksum && has_checksum(file, search->checksum);
}

PRINTF_LIKE(2) static void try_path(struct search *search, const char *format, ...)
{
    struct stat status;
    struct error ignored;

    if (search->found)
        return;
    AUTO_FREE char *path = TEXT_FORMAT_ARGUMENTS(format);
    /* The name comes from the traced file, and merely opening a device or a FIFO can block or have effects. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return;
    struct elf_file *file = elf_file_create(descriptor, path, &ignored);
    if (file && is_wanted(search, file))
        search->found = file;
    else
        elf_file_destroy(file);
}

static void try_build_id(struct search *search)
{
    AUTO_FREE char *hex = NULL;

    for (size_t index = 0; index < search->build_id.size; index++)
        text_append(&hex, "", "%02x", search->build_id.bytes[index]);
    if (!hex)
        return;
    VECTOR_EACH (root, &search->roots)
        try_path(search, "%s/.build-id/%.2s/%s.debug", *root, hex, hex + HEX_DIGITS_PER_BYTE);
}

static void try_near(struct search *search, const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    int length = slash ? (int)(slash + 1 - path) : 0;

    try_path(search, "%.*s%s", length, path, name);
    try_path(search, "%.*s.debug/%s", length, path, name);
    VECTOR_EACH (root, &search->roots)
        try_path(search, "%s/%.*s%s", *root, length, path, name);
}

static void try_relative_name(struct search *search, const char *name)
{
    const char *path = search->origin->path;

    try_near(search, path, name);
    AUTO_FREE char *resolved = search->found ? NULL : realpath(path, NULL);
    if (resolved && strcmp(resolved, path) != 0)
        try_near(search, resolved, name);
}

/* A link section has a file's name, which is returned, and then its checksum or build id, which is left in `rest`. */
static const char *read_link(const struct elf_file *file, const char *section, struct buffer *link, struct cursor *rest)
{
    if (!elf_file_read_section(file, elf_file_find_section(file, section), link))
        return NULL;
    *rest = cursor_over(link->items, link->count);
    return cursor_take(rest, strlen((const char *)link->items) + 1);
}

struct elf_file *debug_file_find(const struct elf_file *file)
{
    CLEANUP(search_deinit) struct search search;
    CLEANUP(buffer_deinit) struct buffer link = {0};
    struct cursor rest;

    search_init(&search, file);
    search.build_id = file->build_id;
    try_build_id(&search);
    const char *name = search.found ? NULL : read_link(file, ".gnu_debuglink", &link, &rest);
    if (name && cursor_left(&rest) >= sizeof search.checksum) {
        memcpy(&search.checksum, rest.end - sizeof search.checksum, sizeof search.checksum);
        search.has_checksum = true;
        try_relative_name(&search, name);
    }
    return search.found;
}

struct elf_file *debug_file_find_alternate(const struct elf_file *file)
{
    CLEANUP(buffer_deinit) struct buffer link = {0};
    struct cursor rest;
    const char *name = read_link(file, ".gnu_debugaltlink", &link, &rest);

    if (!name || cursor_left(&rest) > MAX_BUILD_ID_SIZE)
        return NULL;
    CLEANUP(search_deinit) struct search search;
    search_init(&search, file);
    search.build_id.size = cursor_left(&rest);
    memcpy(search.build_id.bytes, rest.next, search.build_id.size);
    try_build_id(&search);
    if (text_starts_with(name, SYSTEM_ROOT "/")) {
        VECTOR_EACH (root, &search.roots)
            try_path(&search, "%s%s", *root, name + strlen(SYSTEM_ROOT));
    } else if (name[0] == '/') {
        try_path(&search, "%s", name);
    } else {
        try_relative_name(&search, name);
    }
    return search.found;
}
