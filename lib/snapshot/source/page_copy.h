/* A copy of a live process's written pages, made so that as much of it as possible is from one moment.
 *
 * A hold has time for only about 200 MB. So, as in the live migration of a virtual machine, all is copied while the
 * process runs, and then compared to learn which pages are changing. The hold takes those first. A page that
 * has only numbers or text may read as zeros. */
#pragma once

#include "snapshot/source/extents.h"
#include "snapshot/source/memory_source.h"

/* All zeros is empty. */
struct page_copy {
    uint8_t *bytes;
    size_t capacity;
    size_t used;
    struct extents extents;
    VECTOR(uint64_t) kernel_roots;
    bool is_of_one_moment;
};

/* Refreshes the source, whose regions are then those of the copy. The pages of a file are copied only if they are
 * shared memory, or if `lacks_file`, which is by the module's index, says so. Fails if the copy needs more than
 * `most_bytes`, or the source has failed. It needs page_copy_deinit even then. */
bool page_copy_take(struct page_copy *copy, struct memory_source *source, const bool *lacks_file, uint64_t most_bytes);
void page_copy_deinit(struct page_copy *copy);

/* How large a copy would be, by the regions' states. */
uint64_t page_copy_estimate(const struct memory_source *source);
