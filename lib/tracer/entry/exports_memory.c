/* The malloc family and the mapping calls, exported so that LD_PRELOAD puts them in front of the program's own.
 * operator new and delete are not exported, since that would rebind a plugin's own override of them. */
#include <stdarg.h>
#include <sys/auxv.h>

#include "tracer/entry/preload.h"
#include "tracer/hooks/hook.h"
#include "tracer/hooks/public_api.h"

static NOINLINE bool begin_slowly(struct call *call, const void *freed)
{
    preload_ensure();
    return hook_begin_slowly(call, freed);
}

/* The same as hook_begin, for a call that may come before the tracer's constructor. */
ALWAYS_INLINE bool begin(struct call *call, const void *freed)
{
    return hook_begin_with(begin_slowly, call, freed);
}

/* `forward` calls the real function, which returns a block of `size` bytes or NULL. */
#define RETURN_ALLOCATION(forward, size, alignment)     \
    do {                                                \
        struct call call = CALL_HERE(WIRE_HEAP_MALLOC); \
        if (!begin(&call, NULL))                        \
            return forward;                             \
        hook_note_alignment(&call, alignment);          \
        hook_time_sometimes(&call);                     \
        return hook_allocated(&call, forward, size);    \
    } while (0)

#define RETURN_REALLOCATION(forward, block, size)             \
    do {                                                      \
        struct call call = CALL_HERE(WIRE_HEAP_MALLOC);       \
        if (!begin(&call, NULL))                              \
            return forward;                                   \
        if (block)                                            \
            hook_releasing(&call, block);                     \
        call.detail = WIRE_BY_REALLOC;                        \
        hook_time_sometimes(&call);                           \
        return hook_reallocated(&call, block, forward, size); \
    } while (0)

EXPORT void *malloc(size_t size)
{
    RETURN_ALLOCATION(real.malloc(size), size, 0);
}

EXPORT void *calloc(size_t count, size_t size)
{
    struct call call = CALL_HERE(WIRE_HEAP_MALLOC);

    if (!begin(&call, NULL))
        return real.calloc(count, size);
    call.detail = WIRE_BY_CALLOC;
    hook_time_sometimes(&call);
    return hook_allocated(&call, real.calloc(count, size), hook_array_size(count, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    RETURN_ALLOCATION(real.aligned_alloc(alignment, size), size, alignment);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    RETURN_ALLOCATION(real.memalign(alignment, size), size, alignment);
}

EXPORT void *valloc(size_t size)
{
    RETURN_ALLOCATION(real.valloc(size), size, getauxval(AT_PAGESZ));
}

EXPORT void *pvalloc(size_t size)
{
    RETURN_ALLOCATION(real.pvalloc(size), size, getauxval(AT_PAGESZ));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    struct call call = CALL_HERE(WIRE_HEAP_MALLOC);

    if (!begin(&call, NULL))
        return real.posix_memalign(block, alignment, size);
    hook_note_alignment(&call, alignment);
    hook_time_sometimes(&call);
    int result = real.posix_memalign(block, alignment, size);
    call.error_number = (uint8_t)result;
    hook_allocated(&call, result == 0 ? *block : NULL, size);
    return result;
}

EXPORT void *realloc(void *block, size_t size)
{
    RETURN_REALLOCATION(real.realloc(block, size), block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    RETURN_REALLOCATION(real.reallocarray(block, count, size), block, hook_array_size(count, size));
}

EXPORT void free(void *block)
{
    struct call call = CALL_HERE(WIRE_HEAP_MALLOC);

    if (!block)
        return;
    if (!begin(&call, block)) {
        real.free(block);
        return;
    }
    hook_freeing(&call, block);
    real.free(block);
    hook_freed(&call);
}

/* memtrack_mark, for languages that cannot include memtrack.h. */
EXPORT void exported_mark(const char *name) __asm__("memtrack_mark");

void exported_mark(const char *name)
{
    if (name && *name)
        preload_ensure();
    public_api_mark(name);
}

EXPORT size_t malloc_usable_size(void *block)
{
    real_resolve();
    return real.malloc_usable_size(block);
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    struct call call = CALL_HERE(WIRE_HEAP_MMAP);

    if (!begin(&call, NULL))
        return real.mmap(address, size, protection, flags, descriptor, offset);
    return hook_mapped(&call, real.mmap(address, size, protection, flags, descriptor, offset), size, protection, flags,
                       descriptor);
}

_Static_assert(sizeof(off_t) == sizeof(off64_t), "only 64-bit programs are traced");
EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    struct call call = CALL_HERE(WIRE_HEAP_MMAP);

    if (!begin(&call, NULL))
        return real.munmap(address, size);
    hook_releasing(&call, NULL);
    return hook_unmapped(&call, real.munmap(address, size), address, size);
}

EXPORT void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    struct call call = CALL_HERE(WIRE_HEAP_MMAP);
    va_list arguments;

    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!begin(&call, NULL))
        return real.mremap(address, old_size, size, flags, target);
    hook_releasing(&call, NULL);
    return hook_remapped(&call, address, old_size, real.mremap(address, old_size, size, flags, target), size, flags);
}
