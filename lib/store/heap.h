/* What sort of heap a heap is. Code asks a heap's traits, and not its number or its name, so that a new sort of heap
 * needs only a description here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Heaps are numbered from 0 within a process. Every process has the first two. */
enum { HEAP_MALLOC, HEAP_MMAP, HEAP_COUNT, HEAP_NONE = UINT8_MAX };

#define HEAP_NAME_MALLOC "malloc"
#define HEAP_NAME_MMAP "mmap"
#define HEAP_NAME_PYTHON "python"

/* The column `kind` of the table `heaps`. */
enum heap_kind {
    HEAP_KIND_ALLOCATOR, /* it takes its memory from the kernel */
    HEAP_KIND_POOL,      /* it cuts up blocks that it takes from other heaps */
    HEAP_KIND_MAPPINGS,  /* its blocks are whole mappings, which are often mostly untouched */
    HEAP_KINDS,
};

static const char *const heap_kind_names[HEAP_KINDS] = {"allocator", "pool", "mappings"};

struct heap_traits {
    bool holds_ranges;         /* any part of one of its blocks may be released alone; otherwise a block goes whole */
    uint8_t parent;            /* the heap that it takes its memory from, or HEAP_NONE for the kernel */
    bool is_host_memory;       /* its blocks count towards the process's resident memory */
    bool can_be_scanned;       /* the leak scan reads its blocks, and gives each a verdict */
    bool is_program_malloc;    /* it serves malloc, free and operator new. Reports show it unless told otherwise */
    bool holds_python_objects; /* its blocks are the small objects of CPython's own allocator */
};

/* The traits that a heap starts with. The daemon makes malloc its parent once it sees the heap take a block there. */
static inline struct heap_traits heap_describe(uint32_t number, const char *name)
{
    bool is_mmap = number == HEAP_MMAP;

    return (struct heap_traits){
        .holds_ranges = is_mmap,
        .parent = is_mmap ? HEAP_NONE : HEAP_MMAP,
        .is_host_memory = true,
        .can_be_scanned = !is_mmap,
        .is_program_malloc = number == HEAP_MALLOC,
        .holds_python_objects = strcmp(name, HEAP_NAME_PYTHON) == 0,
    };
}
