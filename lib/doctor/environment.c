#include "doctor/environment.h"

#include <limits.h>
#include <link.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"

enum { MAX_FILE_BYTES = 1 << 26, MAX_NAMESPACES = 16, MAX_OPTIONAL_STATIC_TLS = INT_MAX };

#define CACHE_MAGIC "glibc-ld.so.cache1.1"
/* In a cache entry's `hardware`, this marks a subfolder of glibc-hwcaps. Otherwise each bit is a part of a legacy one.
 */
#define CACHE_IS_LEVEL (UINT64_C(1) << 62)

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
    const char *stack = find_value(tunables, size, "glibc.rtld.execstack=");
    const char *legacy_bits = find_value(tunables, size, "glibc.cpu.hwcap_mask=");
    uint64_t count = namespaces ? strtoull(namespaces, NULL, 0) : 0;
    if (count && count <= MAX_NAMESPACES)
        environment->namespaces = count;
    if (optional)
        environment->optional_static_tls = MIN(strtoull(optional, NULL, 0), MAX_OPTIONAL_STATIC_TLS);
    if (stack && strtoull(stack, NULL, 0) <= STACK_ALWAYS_EXECUTABLE)
        environment->stack_policy = (enum stack_policy)strtoull(stack, NULL, 0);
    if (legacy_bits)
        environment->feature_mask.legacy_bits = strtoull(legacy_bits, NULL, 0);
    environment->feature_mask.changes = text_copy(find_value(tunables, size, "glibc.cpu.hwcaps="));
}

static void init_defaults(struct environment *environment, int32_t pid)
{
    *environment = (struct environment){
        .pid = pid,
        .namespaces = DEFAULT_NAMESPACES,
        .optional_static_tls = DEFAULT_OPTIONAL_STATIC_TLS,
        .stack_policy = STACK_AS_REQUESTED,
        .feature_mask.legacy_bits = UINT64_MAX,
    };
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
    const char *legacy_bits = find_value(variables, size, "LD_HWCAP_MASK=");
    if (legacy_bits)
        environment->feature_mask.legacy_bits = strtoull(legacy_bits, NULL, 0);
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
    free(environment->feature_mask.changes);
    free(environment->loader_path);
    subfolders_deinit(&environment->subfolders);
    buffer_deinit(&environment->cache);
}

void environment_use_loader(struct environment *environment, const struct object *loader, const char *path)
{
    environment->loader_path = text_copy(path);
    if (loader)
        environment->traits = loader->traits;
    subfolders_init(&environment->subfolders, environment->traits, &environment->feature_mask);
}

static int note_own_loader(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    *(const char **)path = module->dlpi_name;
    return text_starts_with(basename(module->dlpi_name), "ld");
}

void environment_use_loader_of(struct environment *environment, struct elf_cache *elf_cache,
                               const struct object *program)
{
    const char *path = program ? program->interpreter : NULL;
    struct file_error ignored;
    const struct object *loader = path ? elf_cache_open(elf_cache, environment->pid, path, &ignored) : NULL;

    if (!loader || !object_is_loader(loader)) {
        const char *own_path = NULL;

        dl_iterate_phdr(note_own_loader, &own_path);
        loader = elf_cache_open(elf_cache, 0, own_path, &ignored);
        /* The path of a loader that is missing stays, so that the search reports it. */
        if (!path)
            path = own_path;
    }
    environment_use_loader(environment, loader, path);
}

static bool is_in_subfolder(const struct cache_entry *entry, const char *path, const struct subfolder *subfolder)
{
    size_t length = strlen(subfolder->name);
    const char *slash = strrchr(path, '/');
    unsigned legacy_parts = entry->hardware & CACHE_IS_LEVEL ? 0 : (unsigned)__builtin_popcountll(entry->hardware);

    if (!entry->hardware || !length)
        return !entry->hardware && !length;
    return legacy_parts == subfolder->legacy_parts && slash && (size_t)(slash - path) >= length &&
           strncmp(slash - length, subfolder->name, length) == 0;
}

const char *environment_next_cached(const struct environment *environment, const char *name,
                                    const struct subfolder *subfolder, size_t *position)
{
    const struct buffer *cache = &environment->cache;
    const char *texts = (const char *)cache->items;
    struct cursor cursor = cursor_over(cache->items, cache->count);
    const struct cache_header *header = cursor_take(&cursor, sizeof *header);
    const struct cache_entry *entries = header ? cursor_take(&cursor, header->count * sizeof *entries) : NULL;

    while (entries && *position < header->count) {
        const struct cache_entry *entry = &entries[(*position)++];

        if (entry->name < cache->count && entry->path < cache->count &&
            is_in_subfolder(entry, texts + entry->path, subfolder) && strcmp(texts + entry->name, name) == 0)
            return texts + entry->path;
    }
    return NULL;
}
