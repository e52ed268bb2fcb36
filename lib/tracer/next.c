#include "tracer/next.h"

#include <dlfcn.h>
#include <link.h>

#include "tracer/modules.h"
#include "tracer/record.h"

enum { MAX_ALLOCATOR_MODULES = 16 };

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

static struct range allocator_code[MAX_ALLOCATOR_MODULES];
static _Atomic size_t allocator_code_count;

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
    next = found;
}

bool next_is_allocator_code(uintptr_t address)
{
    for (size_t index = 0; index < allocator_code_count; index++)
        if (range_contains(allocator_code[index], address))
            return true;
    return false;
}

static void note_allocator_code(uintptr_t address)
{
    if (!next_is_allocator_code(address) && allocator_code_count < MAX_ALLOCATOR_MODULES) {
        allocator_code[allocator_code_count] = modules_range(address);
        allocator_code_count++;
    }
}

/* A program that is not PIE exports, as undefined symbols with a value, its stubs for functions whose address it takes.
 */
static bool is_definition(void *function)
{
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    return dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx != SHN_UNDEF;
}

void next_report_bypasses(void)
{
    struct range tracer = modules_range((uintptr_t)next_resolve);
    void *first_malloc = dlsym(RTLD_DEFAULT, "malloc");

    note_allocator_code(tracer.start);
    note_allocator_code((uintptr_t)next.execve);
#define NOTE(name) note_allocator_code((uintptr_t)next.name);
    NEXT_ALLOCATOR_FUNCTIONS(NOTE)
#undef NOTE
    if (!range_contains(tracer, (uintptr_t)first_malloc) && is_definition(first_malloc))
        record_problem(WIRE_PROBLEM_BYPASS, 0, (uintptr_t)first_malloc, "malloc");
}
