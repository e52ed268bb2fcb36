#include "loader/environment.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"

enum { MAX_FILE_BYTES = 1 << 26, MAX_NAMESPACES = 16, MAX_OPTIONAL_STATIC_TLS = INT_MAX };

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

/* The offsets count from the header. */
struct cache_entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware;
};

/* Puts a NUL after the end. */
static void read_file(int32_t pid, const char *path, struct buffer *contents)
{
    AUTO_CLOSE int descriptor = process_open_path(pid, path, NULL);
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0 || status.st_size > MAX_FILE_BYTES)
        return;
    VECTOR_RESERVE(contents, (size_t)status.st_size + 1);
    ssize_t size = pread(descriptor, contents->items, (size_t)status.st_size, 0);
    contents->count = size > 0 ? (size_t)size : 0;
    contents->items[contents->count] = '\0';
}

/* An older ldconfig puts a table of an earlier format first. */
static void read_cache(struct environment *environment)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};

    read_file(environment->pid, "/etc/ld.so.cache", &file);
    const uint8_t *start = file.count ? memmem(file.items, file.count, CACHE_MAGIC, strlen(CACHE_MAGIC)) : NULL;
    if (start)
        buffer_put(&environment->cache, start, file.count + 1 - (size_t)(start - file.items));
}

/* `variables` are separated by NULs. The last of several wins, as it does for the loader. */
static const char *find_value(const char *variables, size_t size, const char *prefix)
{
    const char *value = NULL;

    for (size_t offset = 0; offset < size; offset += strlen(variables + offset) + 1)
        if (text_starts_with(variables + offset, prefix))
            value = variables + offset + strlen(prefix);
    return value;
}

/* Some versions of the loader overwrite the colons with NULs, so that each later tunable looks like a variable. */
static void read_tunables(struct environment *environment, const char *text, const char *end)
{
    AUTO_FREE char *tunables = text_copy(text);

    while ((text += strlen(text) + 1) < end && text_starts_with(text, "glibc."))
        text_append(&tunables, ":", "%s", text);
    size_t size = strlen(tunables);
    for (char *rest = tunables; strsep(&rest, ":");)
        continue;
    const char *namespaces = find_value(tunables, size, "glibc.rtld.nns=");
    const char *optional = find_value(tunables, size, "glibc.rtld.optional_static_tls=");
    uint64_t count = namespaces ? strtoull(namespaces, NULL, 0) : 0;
    if (count && count <= MAX_NAMESPACES)
        environment->namespaces = count;
    if (optional)
        environment->optional_static_tls = MIN(strtoull(optional, NULL, 0), MAX_OPTIONAL_STATIC_TLS);
}

static void init_defaults(struct environment *environment, int32_t pid)
{
    *environment = (struct environment){
        .pid = pid, .namespaces = DEFAULT_NAMESPACES, .optional_static_tls = DEFAULT_OPTIONAL_STATIC_TLS};
    read_cache(environment);
}

void environment_init(struct environment *environment, int32_t pid)
{
    size_t size = 0;
    AUTO_FREE char *variables = proc_read(pid ? pid : getpid(), "environ", &size);
    AUTO_FREE char *link = text_format("/proc/%d/cwd", pid);
    CLEANUP(buffer_deinit) struct buffer preloads = {0};

    init_defaults(environment, pid);
    environment->folder = realpath(pid ? link : ".", NULL);
    if (!variables)
        return;
    environment->is_known = true;
    environment->library_path = text_copy(find_value(variables, size, "LD_LIBRARY_PATH="));
    environment->preload = text_copy(find_value(variables, size, "LD_PRELOAD="));
    read_file(pid, "/etc/ld.so.preload", &preloads);
    if (preloads.count)
        text_append(&environment->preload, " ", "%s", (const char *)preloads.items);
    const char *tunables = find_value(variables, size, "GLIBC_TUNABLES=");
    if (tunables)
        read_tunables(environment, tunables, variables + size);
}

void environment_init_unknown(struct environment *environment)
{
    init_defaults(environment, 0);
}

void environment_deinit(struct environment *environment)
{
    free(environment->folder);
    free(environment->library_path);
    free(environment->preload);
    buffer_deinit(&environment->cache);
}

const char *environment_next_cached(const struct environment *environment, const char *name, size_t *position)
{
    const struct buffer *cache = &environment->cache;
    const char *texts = (const char *)cache->items;
    struct cursor cursor = cursor_over(cache->items, cache->count);
    const struct cache_header *header = cursor_take(&cursor, sizeof *header);
    const struct cache_entry *entries = header ? cursor_take(&cursor, header->count * sizeof *entries) : NULL;

    while (entries && *position < header->count) {
        const struct cache_entry *entry = &entries[(*position)++];

        if (!entry->hardware && entry->name < cache->count && entry->path < cache->count &&
            strcmp(texts + entry->name, name) == 0)
            return texts + entry->path;
    }
    return NULL;
}
