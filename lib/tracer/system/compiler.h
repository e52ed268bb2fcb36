/* The attributes and the small helpers that every part of the tracer uses, beyond those of base/compiler.h. */
#pragma once

#include <errno.h>

#include "base/compiler.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define QUOTE(text) #text
#define QUOTE_EXPANDED(macro) QUOTE(macro)

/* An allocator cannot use dynamic TLS, because __tls_get_addr may call malloc. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Restores errno when the enclosing block ends. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) int saved_errno = errno

struct range {
    uintptr_t start;
    uintptr_t size;
};

static inline bool range_contains(struct range range, uintptr_t address)
{
    return address - range.start < range.size;
}

static inline uintptr_t address_distance(uintptr_t one, uintptr_t other)
{
    return one > other ? one - other : other - one;
}
