/* The address space of a process, divided into areas by what each part is for, with the state of each page. The areas
 * are whole pages, do not overlap, and cover every mapping. Both the leak scan and the samples of resident memory begin
 * by reading this. */
#pragma once

#include "scan/blocks.h"
#include "scan/page_states.h"
#include "scan/target.h"
#include "scan/thread_stacks.h"

enum area_kind {
    AREA_TRACER,
    AREA_ALLOCATOR, /* an allocator's blocks, free space and own records */
    AREA_POOL,      /* a mapping that a pool cuts up */
    AREA_MAPPED,    /* anonymous memory that the program mapped */
    AREA_MODULE,
    AREA_FILE,
    AREA_SHARED,
    AREA_STACK,
    AREA_EARLIER, /* anonymous memory from before the attach or the fork */
    AREA_UNKNOWN,
};

struct memory_area {
    uint64_t start;
    uint64_t end;
    enum area_kind kind;
    uint8_t heap; /* the allocator or the pool that has it, or HEAP_NONE; what nobody claims is put down to malloc */
    const struct target_module *module; /* for AREA_MODULE */
    const struct heap_range *range;     /* if it is part of a block of a heap that holds ranges */
    struct page_states states;          /* empty for code, devices and what cannot be read */
    uint64_t mapping_start;
    uint64_t inode;
    bool is_brk_heap;         /* it is part of [heap] */
    bool is_hugetlb;          /* its pages are not part of RSS */
    bool has_deferred_states; /* see address_space_read_deferred_states */
    bool is_shared;
};

/* All zeros is empty. */
struct address_space {
    VECTOR(struct memory_area) areas; /* sorted by address */
    struct thread_stacks stacks;
    struct page_reader pages;
    uint64_t page_size;
    int32_t living_tid; /* a thread that has not ended, through which /proc shows the process */
    int memory;         /* /proc/PID/mem, or -1 */
    int memory_errno;   /* why that is -1 */
};

/* The areas point into the target and the sources. Fails if the process is gone or closed to us. */
bool address_space_read(struct address_space *space, const struct scan_target *target,
                        const struct block_sources *sources, struct error *error);
/* Protected areas, and files that are shared or read-only, have no states at first, since few have pages of their own.
 * They may still hold pointers, so a scan reads their states with this. */
void address_space_read_deferred_states(struct address_space *space);
void address_space_deinit(struct address_space *space);

/* Returns the thread whose maps it could read, or 0. The main thread may have ended before the others, and its files in
 * /proc are then empty. */
int32_t address_space_read_maps(int32_t pid, struct process_maps *maps);

static inline bool area_is_of_heap(const struct memory_area *area)
{
    return area->kind == AREA_ALLOCATOR || area->kind == AREA_POOL;
}

/* Whether the system lacks /proc/PID/pagemap, so that the states of pages are guesses. */
static inline bool address_space_is_estimated(const struct address_space *space)
{
    return space->pages.pagemap < 0;
}

/* Returns the first area that ends above `address`, or NULL. */
const struct memory_area *address_space_seek(const struct address_space *space, uint64_t address);
/* Returns how many bytes of a range lie in pages whose state, masked, is `wanted`. */
uint64_t address_space_count(const struct address_space *space, uint64_t start, uint64_t end, unsigned mask,
                             unsigned wanted);

/* The same for the pages that are resident and anonymous. */
static inline uint64_t address_space_resident(const struct address_space *space, uint64_t start, uint64_t end)
{
    return address_space_count(space, start, end, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT);
}
