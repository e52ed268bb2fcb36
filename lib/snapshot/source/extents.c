#include "snapshot/source/extents.h"

#include "base/search.h"

void extents_add(struct extents *extents, struct extent extent)
{
    struct extent *last = extents->list.count ? &extents->list.items[extents->list.count - 1] : NULL;

    if (extent.start >= extent.end)
        return;
    if (last && last->end == extent.start && last->state == extent.state &&
        last->offset + (last->end - last->start) == extent.offset)
        last->end = extent.end;
    else
        *VECTOR_ADD(&extents->list) = extent;
}

/* Returns the index of the first that ends above `address`. */
static size_t seek(const struct extents *extents, uint64_t address)
{
    return BINARY_SEARCH(index, extents->list.count, extents->list.items[index].end <= address);
}

uint64_t extents_probe(const struct extents *extents, uint64_t address, uint64_t size, uint8_t *state)
{
    size_t index = seek(extents, address);

    *state = 0;
    if (index == extents->list.count)
        return size;
    const struct extent *extent = &extents->list.items[index];
    if (extent->start > address)
        return MIN(size, extent->start - address);
    *state = extent->state;
    return MIN(size, extent->end - address);
}

uint64_t extents_offset_of(const struct extents *extents, uint64_t address)
{
    const struct extent *extent = &extents->list.items[seek(extents, address)];

    return extent->offset + (address - extent->start);
}
