#include "doctor/environment.h"

#include <limits.h>

#include "base/text.h"
#include "process/files.h"
#include "process/proc.h"

enum { MAX_FILE_BYTES = 1 << 26, MAX_NAMESPACES = 16, MAX_OPTIONAL_STATIC_TLS = INT_MAX };

#define CACHE_MAGIC "glibc-ld.so.cache1.1"
/* In an entry's `hardware`, this marks a subfolder of glibc-hwcaps. Otherwise each bit is a part of a legacy path. */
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

/* Puts a NUL after the contents. A file that cannot be read leaves them empty. */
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
    struct cursor cursor = cursor_over(environment->cache.items, environment->cache.count);
    const struct cache_header *header = cursor_take(&cursor, sizeof *header);
    if (header && cursor_take(&cursor, header->count * sizeof(struct cache_entry)))
        environment->cache_entries = header->count;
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

    for (text += strlen(text) + 1; text < end && text_starts_with(text, "glibc."); text += strlen(text) + 1)
        text_append(&tunables, ":", "%s", text);
    size_t size = strlen(tunables);
    for (char *colon = strchr(tunables, ':'); colon; colon = strchr(colon + 1, ':'))
        *colon = '\0';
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

void environment_init_defaults(struct environment *environment, int32_t pid)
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

    environment_init_defaults(environment, pid);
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

static int note_own_loader(struct dl_phdr_info *module, size_t size UNUSED, void *path)
{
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

const char *environment_cached_path(const struct environment *environment, size_t index, const char *name,
                                    const struct subfolder *subfolder)
{
    const struct buffer *cache = &environment->cache;
    const char *texts = (const char *)cache->items;
    const struct cache_entry *entry = (const struct cache_entry *)(cache->items + sizeof(struct cache_header)) + index;

    if (entry->name >= cache->count || entry->path >= cache->count)
        return NULL;
    const char *path = texts + entry->path;
    return is_in_subfolder(entry, path, subfolder) && strcmp(texts + entry->name, name) == 0 ? path : NULL;
}
