#include "support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>

enum { NANOSECONDS_PER_SECOND = 1000000000, MAX_OPEN_DIRECTORIES = 16 };

static void *load_symbol(const char *path, const char *name, uintptr_t *bias)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    struct link_map *map;

    assert_non_null(library);
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    *bias = map->l_addr;
    void *symbol = dlsym(library, name);
    assert_non_null(symbol);
    return symbol;
}

static void note_address(struct probe *probe)
{
    probe->address = __builtin_return_address(0);
}

struct site site_of_call(const char *path, const char *function)
{
    struct site site = {.probe.note_address = note_address};
    uintptr_t bias;
    void (*call)(struct probe *) = load_symbol(path, function, &bias);

    call(&site.probe);
    site.offset = (uintptr_t)site.probe.address - 1 - bias;
    return site;
}

uint64_t offset_of_symbol(const char *path, const char *symbol)
{
    uintptr_t bias;
    void *address = load_symbol(path, symbol, &bias);

    return (uintptr_t)address - bias;
}

struct binary_identity identity_of(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return (struct binary_identity){
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
        .modified_ns = (uint64_t)status.st_mtim.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec,
    };
}

struct binary *try_open(const char *path, const struct binary_identity *identity, struct error *error)
{
    return binary_open(open(path, O_RDONLY | O_NONBLOCK), path, identity, error);
}

struct binary *open_binary(const char *path)
{
    struct binary_identity identity = identity_of(path);
    struct error error;
    struct binary *binary = try_open(path, &identity, &error);

    if (!binary)
        fail_msg("%s", error.message);
    return binary;
}

void assert_outermost(struct binary *binary, uint64_t offset, const char *expected)
{
    struct source_frame frames[MAX_INLINE_DEPTH];
    size_t count = binary_lookup(binary, offset, frames);
    const char *function = count ? frames[count - 1].function : NULL;

    assert_string_equal(function ? function : "(none)", expected ? expected : "(none)");
}

struct buffer read_file(const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY);
    struct buffer contents = {.count = identity_of(path).size};

    VECTOR_RESERVE(&contents, contents.count);
    assert_int_equal(read(descriptor, contents.items, contents.count), contents.count);
    return contents;
}

void write_file(const char *path, const void *bytes, size_t size)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *directory = text_format("%.*s", (int)(slash - path), path);

        mkdir(directory, S_IRWXU);
    }
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT, S_IRWXU);
    assert_int_equal(write(descriptor, bytes, size), size);
    assert_int_equal(ftruncate(descriptor, (off_t)size), 0);
}

void copy_file(const char *from, const char *to)
{
    CLEANUP(buffer_deinit) struct buffer contents = read_file(from);

    write_file(to, contents.items, contents.count);
}

int enter_scratch(void **state)
{
    const char *parent = getenv("TMPDIR");

    *state = text_format("%s/memtrack-elf-XXXXXX", parent ? parent : "/tmp");
    unsetenv("MEMTRACK_DEBUG_DIRS");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status;
    (void)type;
    (void)position;
    return remove(path);
}

int leave_scratch(void **state)
{
    AUTO_FREE char *directory = *state;

    return chdir(FIXTURES) || nftw(directory, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}
