/* Telling memtrack about a pool of your own, naming moments, and pausing. For C and C++, with GCC or Clang.
 *
 * There is nothing to link. While the program is not being recorded, each call is one test of a pointer. These may be
 * called from any thread, and keep errno.
 *
 *     static struct memtrack_heap tiles = MEMTRACK_HEAP("tiles");
 *
 *     memtrack_allocated(&tiles, tile, size);     after taking a block from the pool
 *     memtrack_freed(&tiles, tile);               before giving it back
 */
#ifndef MEMTRACK_H
#define MEMTRACK_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Heaps with one name are one heap. Only the first 47 bytes of the name count. */
struct memtrack_heap {
    const char *name;
    unsigned number; /* for memtrack */
};

/* clang-format off */
#define MEMTRACK_HEAP(name) {name, 0}
/* clang-format on */

/* The rest of this part is how the calls get to the tracer, which finds the pointer through an ELF note. */
enum memtrack_request_ {
    MEMTRACK_ALLOCATED_,
    MEMTRACK_FREED_,
    MEMTRACK_RESERVED_,
    MEMTRACK_MARK_,
    MEMTRACK_PAUSE_,
    MEMTRACK_RESUME_
};

typedef void memtrack_entry_type_(enum memtrack_request_, struct memtrack_heap *, const void *, size_t);
extern memtrack_entry_type_ *memtrack_entry_;
/* NOLINTNEXTLINE(misc-definitions-in-headers): weak, so that each module has one */
__attribute__((weak, used, visibility("hidden"))) memtrack_entry_type_ *memtrack_entry_;

__asm__(".pushsection .note.memtrack, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, 1\n"
        ".asciz \"memtrack\"\n"
        ".balign 4\n"
        ".long memtrack_entry_ - .\n"
        ".popsection");

#define MEMTRACK_INLINE_ static __inline__ __attribute__((always_inline, unused))

MEMTRACK_INLINE_ void memtrack_request_of_(enum memtrack_request_ request, struct memtrack_heap *heap,
                                           const void *address, size_t size)
{
    memtrack_entry_type_ *entry = __atomic_load_n(&memtrack_entry_, __ATOMIC_RELAXED);

    if (__builtin_expect(!entry, 1))
        return;
    entry(request, heap, address, size);
    __asm__ __volatile__(""); /* a tail call would take the caller off the stack */
}

/* A NULL block is ignored, in both. */
MEMTRACK_INLINE_ void memtrack_allocated(struct memtrack_heap *heap, const void *block, size_t size)
{
    memtrack_request_of_(MEMTRACK_ALLOCATED_, heap, block, size);
}

MEMTRACK_INLINE_ void memtrack_freed(struct memtrack_heap *heap, const void *block)
{
    memtrack_request_of_(MEMTRACK_FREED_, heap, block, 0);
}

/* Says how much memory the pool holds now, in use or not. */
MEMTRACK_INLINE_ void memtrack_reserved(struct memtrack_heap *heap, size_t bytes)
{
    memtrack_request_of_(MEMTRACK_RESERVED_, heap, NULL, bytes);
}

/* Names this moment, for --from and --to. */
MEMTRACK_INLINE_ void memtrack_mark(const char *name)
{
    memtrack_request_of_(MEMTRACK_MARK_, NULL, name, 0);
}

/* Until the matching resume, no thread's allocations are recorded. Frees still are, so that no block looks leaked. */
MEMTRACK_INLINE_ void memtrack_pause(void)
{
    memtrack_request_of_(MEMTRACK_PAUSE_, NULL, NULL, 0);
}

MEMTRACK_INLINE_ void memtrack_resume(void)
{
    memtrack_request_of_(MEMTRACK_RESUME_, NULL, NULL, 0);
}

#ifdef __cplusplus
}
#endif

#endif
