#include "tracer/modules/real_functions.h"

#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/system/libc.h"
#include "tracer/system/symbols.h"

struct real_functions real;
struct real_functions real_unguarded;

static struct real_functions original;      /* before any redirection */
static const struct link_map *after_tracer; /* NULL unless the tracer comes before libc */

static const struct link_map *find_module_after_tracer(void)
{
    for (const struct link_map *link_map = _r_debug.r_map; link_map != libc.link_map; link_map = link_map->l_next)
        if (link_map->l_ld == _DYNAMIC)
            return link_map->l_next;
    return NULL;
}

static void *find_from(const struct link_map *link_map, const char *name)
{
    void *function = NULL;

    for (; link_map && !function; link_map = link_map->l_next)
        function = symbols_find_function(link_map, name);
    return function;
}

void *real_find(const char *name)
{
    return after_tracer ? find_from(after_tracer, name) : symbols_find_function(libc.link_map, name);
}

void real_resolve(void)
{
    struct real_functions found = {.resolved = true};

    if (real.resolved)
        return;
    libc_resolve();
    after_tracer = find_module_after_tracer();
#define RESOLVE(name) found.name = real_find(#name);
    REAL_ALLOCATOR_FUNCTIONS(RESOLVE)
    REAL_PROCESS_FUNCTIONS(RESOLVE)
#undef RESOLVE
    original = found;
    real_unguarded = found;
    real = found;
}

bool real_is_interposed(void)
{
    return after_tracer;
}

bool real_includes(uintptr_t entry)
{
#define MATCHES(name) || (uintptr_t)original.name == entry
    return false REAL_ALLOCATOR_FUNCTIONS(MATCHES);
#undef MATCHES
}

uintptr_t real_guard_of(uintptr_t entry)
{
#define FIND(name)                                                             \
    if ((uintptr_t)original.name == entry && real.name != real_unguarded.name) \
        return (uintptr_t)real.name;
    REAL_ALLOCATOR_FUNCTIONS(FIND)
#undef FIND
    return 0;
}

void real_redirect(uintptr_t entry, uintptr_t trampoline)
{
#define REDIRECT(name)                                                                                \
    if ((uintptr_t)original.name == entry) {                                                          \
        real.name = real.name == real_unguarded.name ? (__typeof__(real.name))trampoline : real.name; \
        real_unguarded.name = (__typeof__(real.name))trampoline;                                      \
    }
    REAL_ALLOCATOR_FUNCTIONS(REDIRECT)
    REAL_PATCHED_PROCESS_FUNCTIONS(REDIRECT)
#undef REDIRECT
}

void real_note_modules(void)
{
    allocator_code_libc = module_list_range((uintptr_t)libc.link_map->l_ld);
    if (!range_contains(allocator_code_libc, (uintptr_t)original.malloc))
        allocator_code_library = module_list_range((uintptr_t)original.malloc);
    allocator_code_bound = module_list_range((uintptr_t)find_from(_r_debug.r_map, "malloc"));
    allocator_code_add(allocator_code_libc);
    allocator_code_add(module_list_range((uintptr_t)real_resolve));
#define NOTE(name) allocator_code_add(module_list_range((uintptr_t)original.name));
    REAL_ALLOCATOR_FUNCTIONS(NOTE)
#undef NOTE
}
