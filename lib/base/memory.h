/* Allocation for memtrack's own programs, never for the tracer. Running out of memory ends the program with a
 * message; whatever a recording had committed stays readable. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/compiler.h"

/* If set, this is called when memory runs out, in place of printing that message. It must not return. */
extern void (*memory_on_exhaustion)(void);
/* Ends the program in the same way, when a library reports that its own allocation failed. */
void memory_run_out(void) __attribute__((noreturn));

/* Zeroed, and never NULL even for no elements. */
void *memory_allocate(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

/* For an array that is read once from its start, before it is freed: gives back a huge page of what lies between
 * `start` and `end`, if there is one. Returns where the next call should start. */
static inline void *memory_release_pages(void *start, const void *end)
{
    enum { HUGE_PAGE = 2 << 20 };
    size_t skipped = -(uintptr_t)start % HUGE_PAGE;

    if ((uintptr_t)end - (uintptr_t)start < skipped + HUGE_PAGE)
        return start;
    madvise((char *)start + skipped, HUGE_PAGE, MADV_DONTNEED);
    return (char *)start + skipped + HUGE_PAGE;
}

/* NULL stays NULL. */
char *text_copy(const char *text);
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));

static inline void cleanup_free(void *variable)
{
    free(*(void **)variable);
}

static inline void cleanup_close(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)
