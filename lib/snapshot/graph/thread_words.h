/* The words in which threads may keep pointers: their registers, the live parts of their stacks, their TLS, and the
 * values that they have left with the kernel. */
#pragma once

#include "snapshot/graph/object_graph.h"
#include "snapshot/source/memory_source.h"

/* No process says how large its static TLS is, but glibc's own variables and its spare room take this much. */
enum { LEAST_STATIC_TLS = 1536 };

struct thread_words {
    const uint64_t *words;
    size_t count;
    struct thread_root place; /* without its node */
};

typedef void thread_words_visitor(void *context, const struct thread_words *words);

/* The registers, and the depths of the stacks, are those of the source's latest hold. */
void thread_words_visit(struct memory_source *source, thread_words_visitor *visit, void *context);
/* Visits the values left with the kernel. With thousands of descriptors, this is too slow for a hold. */
void thread_words_visit_kernel(struct memory_source *source, thread_words_visitor *visit, void *context);
