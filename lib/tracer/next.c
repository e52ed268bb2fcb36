#include "tracer/next.h"

#include "tracer/allocator_code.h"
#include "tracer/libc.h"
#include "tracer/modules.h"
#include "tracer/symbols.h"

struct next_functions next;
struct next_functions next_unguarded;

static struct next_functions original;      /* before any redirection */
static const struct link_map *after_tracer; /* NULL unless the tracer comes before libc */

static const struct link_map *find_module_after_tracer(void)
{
    for (const struct link_map *link_map = _r_debug.r_map; link_map != libc.link_map; link_map = link_map->l_next)
        if (link_map->l_ld == _DYNAMIC)
            return link_map->l_next;
    return NULL;
}

void *next_find(const char *name)
{
    void *function = after_tracer ? NULL : symbols_find_function(libc.link_map, name);

    for (const struct link_map *link_map = after_tracer; link_map && !function; link_map = link_map->l_next)
        function = symbols_find_function(link_map, name);
    return function;
}

void next_resolve(void)
{
    struct next_functions found = {.resolved = true};

    if (next.resolved)
        return;
    libc_resolve();
    after_tracer = find_module_after_tracer();
#define RESOLVE(name) found.name = next_find(#name);
    NEXT_ALLOCATOR_FUNCTIONS(RESOLVE)
    NEXT_PROCESS_FUNCTIONS(RESOLVE)
#undef RESOLVE
    original = found;
    next_unguarded = found;
    next = found;
}

bool next_is_interposed(void)
{
    return after_tracer;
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
    NEXT_PATCHED_PROCESS_FUNCTIONS(REDIRECT)
#undef REDIRECT
}

void next_note_modules(void)
{
    allocator_code_libc = modules_range((uintptr_t)libc.link_map->l_ld);
    if (!range_contains(allocator_code_libc, (uintptr_t)original.malloc))
        allocator_code_library = modules_range((uintptr_t)original.malloc);
    allocator_code_add(allocator_code_libc);
    allocator_code_add(modules_range((uintptr_t)next_resolve));
#define NOTE(name) allocator_code_add(modules_range((uintptr_t)original.name));
    NEXT_ALLOCATOR_FUNCTIONS(NOTE)
#undef NOTE
}
