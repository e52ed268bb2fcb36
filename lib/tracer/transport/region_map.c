#include "tracer/transport/region_map.h"

#include <string.h>

#include "tracer/session.h"

/* No ring spans two segments. The mapping of the last segment extends a little into the next one, and that extra part
 * is the seed. mremap moves and grows the seed into the next segment, so the region's descriptor need not be kept. */
enum {
    SEGMENT_WORDS = 2 * WIRE_LARGE_WORDS,
    SEGMENTS = (WIRE_RING_WORDS + SEGMENT_WORDS - 1) / SEGMENT_WORDS,
    SEED_BYTES = WIRE_LARGEST_PAGE,
};

/* The first segment begins with the region's header. */
static char *segments[SEGMENTS];
static _Atomic uint32_t segment_count = 1;
/* False while the seed moves. A child that is forked then must not map over its place, which may be the program's. */
static _Atomic bool has_seed = true;
static bool is_retired;

/* Returns the segment's offset in the region. */
static size_t offset_of(uint32_t segment)
{
    if (segment == 0)
        return 0;
    if (segment == SEGMENTS)
        return sizeof(struct wire_region);
    return offsetof(struct wire_region, buffers) + (size_t)segment * SEGMENT_WORDS * sizeof(uint64_t);
}

static size_t size_of(uint32_t segment)
{
    return offset_of(segment + 1) - offset_of(segment);
}

static size_t size_with_seed(uint32_t segment)
{
    return size_of(segment) + (segment + 1 < SEGMENTS ? SEED_BYTES : 0);
}

static size_t mapped_size(uint32_t segment)
{
    return has_seed && segment + 1 == segment_count ? size_with_seed(segment) : size_of(segment);
}

/* With a `place` of NULL, the kernel chooses the address. */
static char *map_segment(uint32_t segment, char *place, int memory)
{
    int flags = memory >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    size_t size = mapped_size(segment);
    char *start = system_map_file(place, size, PROT_READ | PROT_WRITE, flags | (place ? MAP_FIXED : 0), memory,
                                  (off_t)offset_of(segment));

    if (!start)
        return NULL;
    system_call(SYS_madvise, start, size, MADV_DONTDUMP);
    system_call(SYS_madvise, start, size, MADV_NOHUGEPAGE);
    return system_own(start, size);
}

static bool map_in_place(int memory)
{
    for (uint32_t segment = 0; segment < segment_count; segment++)
        if (!map_segment(segment, segments[segment], memory))
            return false;
    return true;
}

static bool map_anywhere(int memory)
{
    char *starts[SEGMENTS] = {0};

    for (uint32_t segment = 0; segment < segment_count; segment++) {
        starts[segment] = map_segment(segment, NULL, memory);
        if (starts[segment])
            continue;
        KEEP_ERRNO;
        for (uint32_t mapped = 0; mapped < segment; mapped++)
            system_unmap(starts[mapped], mapped_size(mapped));
        return false;
    }
    memcpy(segments, starts, sizeof segments);
    return true;
}

bool region_map_replace(int memory)
{
    bool has_place = session.region && !is_retired;

    if (!(has_place ? map_in_place(memory) : map_anywhere(memory)))
        return false;
    struct wire_region *region = (struct wire_region *)segments[0];
    atomic_store(&region->rings_used, WIRE_COMMON_RING + 1);
    region->socket_address = (uintptr_t)&session.address;
    is_retired = false;
    session.region = region;
    return true;
}

void region_map_retire(void)
{
    is_retired = true;
}

static bool add_segment(void)
{
    uint32_t last = segment_count - 1;
    size_t size = size_with_seed(last + 1);

    if (!has_seed)
        return false;
    has_seed = false;
    long start = system_call(SYS_mremap, segments[last] + size_of(last), SEED_BYTES, size, MREMAP_MAYMOVE);
    if (start != -1) {
        system_own(segments[last], size_of(last));
        segments[last + 1] = system_own((void *)start, size);
        segment_count++;
    }
    has_seed = true;
    return start != -1;
}

bool region_map_extend(uint32_t ring)
{
    while (segment_count <= wire_ring_start(ring) / SEGMENT_WORDS)
        if (!add_segment())
            return false;
    return true;
}

uint64_t *region_map_buffer(uint32_t ring)
{
    uint64_t start = wire_ring_start(ring);
    uint64_t segment = start / SEGMENT_WORDS;
    uint64_t *buffers = segment ? (uint64_t *)segments[segment] : session.region->buffers;

    return buffers + start % SEGMENT_WORDS;
}
