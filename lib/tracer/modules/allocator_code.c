#include "tracer/modules/allocator_code.h"

enum { MAX_MODULES = 32 };

struct range allocator_code_libc;
struct range allocator_code_library;
struct range allocator_code_bound;

/* An entry is vacant while its size is 0. */
static struct {
    _Atomic uintptr_t start;
    _Atomic uintptr_t size;
} modules[MAX_MODULES];
static _Atomic size_t module_count;

void allocator_code_add(struct range module)
{
    size_t index = 0;

    if (!module.size ||
        (allocator_code_contains(module.start) && allocator_code_contains(module.start + module.size - 1)))
        return;
    while (index < module_count && modules[index].size)
        index++;
    if (index == MAX_MODULES)
        return;
    modules[index].start = module.start;
    modules[index].size = module.size;
    if (index == module_count)
        module_count++;
}

void allocator_code_remove(struct range module)
{
    for (size_t index = 0; index < module_count; index++)
        if (range_contains(module, modules[index].start))
            modules[index].size = 0;
}

bool allocator_code_contains(uintptr_t address)
{
    for (size_t index = 0; index < module_count; index++)
        if (range_contains((struct range){modules[index].start, modules[index].size}, address))
            return true;
    return false;
}
