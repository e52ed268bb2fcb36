#include "tracer/next.h"

#include <dlfcn.h>

#include "tracer/allocator_code.h"
#include "tracer/modules.h"

static void *refuse_malloc(size_t size)
{
    (void)size;
    return NULL;
}

static void *refuse_calloc(size_t count, size_t size)
{
    return refuse_malloc(count * size);
}

static void ignore_free(void *block)
{
    (void)block;
}

struct next_functions next;
struct next_functions next_unguarded;

static struct next_functions original; /* before any redirection */
static void *in_libc;

void next_resolve(void)
{
    KEEP_ERRNO;
    struct next_functions found = {.resolved = true};

    if (next.resolved)
        return;
    next = (struct next_functions){
        .malloc = refuse_malloc, .calloc = refuse_calloc, .free = ignore_free, .resolved = true};
#define RESOLVE(name) found.name = (__typeof__(found.name))dlsym(RTLD_NEXT, #name);
    NEXT_ALLOCATOR_FUNCTIONS(RESOLVE)
    NEXT_PROCESS_FUNCTIONS(RESOLVE)
#undef RESOLVE
    in_libc = dlsym(RTLD_NEXT, "gnu_get_libc_version");
    original = found;
    next_unguarded = found;
    next = found;
}

bool next_is_interposed(void)
{
    return dlsym(RTLD_DEFAULT, "_Exit") != dlsym(RTLD_NEXT, "_Exit");
}

bool next_includes(uintptr_t entry)
{
#define MATCHES(name) || (uintptr_t)original.name == entry
    return false NEXT_ALLOCATOR_FUNCTIONS(MATCHES);
#undef MATCHES
}

uintptr_t next_guard_of(uintptr_t entry)
{
#define FIND(name)                                                             \
    if ((uintptr_t)original.name == entry && next.name != next_unguarded.name) \
        return (uintptr_t)next.name;
    NEXT_ALLOCATOR_FUNCTIONS(FIND)
#undef FIND
    return 0;
}

void next_redirect(uintptr_t entry, uintptr_t trampoline)
{
#define REDIRECT(name)                                                                                \
    if ((uintptr_t)original.name == entry) {                                                          \
        next.name = next.name == next_unguarded.name ? (__typeof__(next.name))trampoline : next.name; \
        next_unguarded.name = (__typeof__(next.name))trampoline;                                      \
    }
    NEXT_ALLOCATOR_FUNCTIONS(REDIRECT)
#undef REDIRECT
}

void next_note_modules(void)
{
    allocator_code_libc = modules_range((uintptr_t)in_libc);
    if (!range_contains(allocator_code_libc, (uintptr_t)original.malloc))
        allocator_code_library = modules_range((uintptr_t)original.malloc);
    allocator_code_add(allocator_code_libc);
    allocator_code_add(modules_range((uintptr_t)next_resolve));
#define NOTE(name) allocator_code_add(modules_range((uintptr_t)original.name));
    NEXT_ALLOCATOR_FUNCTIONS(NOTE)
#undef NOTE
}
