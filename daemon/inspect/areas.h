/* The address space of a process, cut up by what each part is for, with the state of each page. */
#pragma once

#include "daemon/inspect/inspected.h"
#include "daemon/inspect/page_states.h"
#include "daemon/inspect/thread_stacks.h"

enum area_kind {
    AREA_TRACER,
    AREA_ALLOCATOR, /* its blocks, its free space and its own records */
    AREA_POOL,
    AREA_MAPPED, /* anonymous, by the program */
    AREA_MODULE,
    AREA_FILE,
    AREA_SHARED,
    AREA_STACK,
    AREA_EARLIER, /* anonymous, and there before the attach or the fork */
    AREA_UNKNOWN,
};

struct area {
    uint64_t start;
    uint64_t end;
    enum area_kind kind;
    uint32_t counter_set;      /* of a recorded mapping; otherwise BACKING_COUNTER_SET or more */
    struct page_states states; /* none for code, devices and what cannot be read */
    uint64_t mapping_start;
    uint64_t inode;
    bool is_break;         /* part of [heap] */
    bool is_hugetlb;       /* its pages are not part of RSS */
    bool is_unlikely_root; /* see areas_read_unlikely_roots */
    bool is_shared;
};

/* All zeros is empty. */
struct areas {
    VECTOR(struct area) list; /* by address */
    struct thread_stacks stacks;
    struct page_reader pages;
    uint64_t page_size;
    int32_t view; /* a living thread, through which /proc shows the process */
    int memory;   /* /proc/PID/mem, or -1 */
    int denial;   /* why it is -1 */
};

/* `earlier` is the maps at the start of an attached or forked image, and is otherwise empty. Fails if the process is
 * gone or closed to us. */
bool areas_read(struct areas *areas, const struct inspected *inspected, const struct process_maps *earlier,
                struct error *error);
/* Areas that are protected, or are a file that is shared or read-only, have no states at first, since few have
 * pages of their own. A scan adds those with this. */
void areas_read_unlikely_roots(struct areas *areas);
void areas_deinit(struct areas *areas);

static inline bool areas_are_estimated(const struct areas *areas)
{
    return areas->pages.pagemap < 0;
}

/* The first that ends above `address`, which may be the end of the list. */
const struct area *areas_seek(const struct areas *areas, uint64_t address);
/* The bytes of a range that lie in pages whose state, masked, is `wanted`. */
uint64_t areas_count(const struct areas *areas, uint64_t start, uint64_t end, unsigned mask, unsigned wanted);

static inline uint64_t areas_count_resident(const struct areas *areas, uint64_t start, uint64_t end)
{
    return areas_count(areas, start, end, PAGE_RESIDENT | PAGE_OF_FILE, PAGE_RESIDENT);
}
