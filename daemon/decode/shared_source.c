#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/decode/source.h"
#include "wire/futex.h"

struct shared_source {
    struct source source;
    struct wire_region *region;
    enum wire_clock clock;
    uint32_t doorbell; /* as it was before the last read */
    uint32_t rings_used;
    uint32_t patches_sent;
    _Atomic bool interrupted;
    uint32_t tails[WIRE_RINGS]; /* the daemon's copy, since the program could overwrite those in the region */
};

static bool read_ring(struct shared_source *shared, struct rings *rings, uint32_t index)
{
    struct wire_ring *ring = &shared->region->rings[index];
    uint32_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    uint32_t words = head - shared->tails[index];

    /* With a wrong tail, the tracer would wait for ever for room. */
    if (atomic_load_explicit(&ring->tail, memory_order_relaxed) != shared->tails[index])
        return false;
    if (!words)
        return true;
    uint64_t *copy = rings_extend(rings, index, words);
    if (!copy)
        return false;
    const uint64_t *buffer = wire_ring_buffer(shared->region, index);
    uint32_t size = wire_ring_size(index);
    uint32_t start = shared->tails[index] & (size - 1);
    uint32_t before_wrap = MIN(words, size - start);
    memcpy(copy, buffer + start, before_wrap * sizeof *buffer);
    memcpy(copy + before_wrap, buffer, (words - before_wrap) * sizeof *buffer);
    shared->tails[index] = head;
    atomic_store(&ring->tail, head);
    if (atomic_exchange(&ring->waiting, 0))
        wire_futex_wake(&ring->tail);
    return true;
}

static enum source_result read_region(struct source *source, struct rings *rings)
{
    struct shared_source *shared = (struct shared_source *)source;
    struct wire_region *region = shared->region;

    shared->doorbell = atomic_load(&region->doorbell);
    source->complete_until = wire_complete_until(region, shared->clock);
    uint32_t used = atomic_load(&region->rings_used);
    if (!used || used < shared->rings_used || used > WIRE_RINGS || region->status.gave_up > 1 ||
        region->status.dismissed)
        return SOURCE_CORRUPT;
    shared->rings_used = used;
    for (uint32_t index = 0; index < used; index++)
        if (!read_ring(shared, rings, index))
            return SOURCE_CORRUPT;
    source->stacks_checked = region->status.stacks_checked;
    source->stacks_different = region->status.stacks_different;
    source->gave_up = region->status.gave_up;
    return SOURCE_DRAINED;
}

static void wait_for_doorbell(struct source *source, int timeout_ms)
{
    struct shared_source *shared = (struct shared_source *)source;

    atomic_store(&shared->region->sleeping, 1);
    if (!atomic_exchange(&shared->interrupted, false))
        wire_futex_wait(&shared->region->doorbell, shared->doorbell, timeout_ms);
    atomic_store(&shared->region->sleeping, 0);
}

static void reply(struct source *source, uint32_t request, const struct wire_patch *patches, size_t count)
{
    struct shared_source *shared = (struct shared_source *)source;
    struct wire_region *region = shared->region;

    for (size_t index = 0; index < count; index++)
        region->patches[shared->patches_sent++ % WIRE_MAX_PATCHES] = patches[index];
    atomic_store(&region->replied, request);
    wire_futex_wake(&region->replied);
}

/* This only unmaps the pages from the daemon. The process keeps them, with their contents. */
static void trim(struct source *source)
{
    struct shared_source *shared = (struct shared_source *)source;

    madvise(shared->region, sizeof *shared->region, MADV_DONTNEED);
}

static bool has_unread(const struct source *source)
{
    const struct wire_region *region = ((const struct shared_source *)source)->region;
    uint32_t used = region->rings_used;

    for (uint32_t index = 0; index < used && index < WIRE_RINGS; index++)
        if (region->rings[index].head != region->rings[index].tail)
            return true;
    return false;
}

static void beat(struct source *source)
{
    ((struct shared_source *)source)->region->heartbeat++;
}

static void interrupt(struct source *source)
{
    struct shared_source *shared = (struct shared_source *)source;

    shared->interrupted = true;
    shared->region->doorbell++;
    wire_futex_wake(&shared->region->doorbell);
}

static void destroy(struct source *source)
{
    struct shared_source *shared = (struct shared_source *)source;

    shared->region->status.dismissed = 1;
    munmap(shared->region, sizeof *shared->region);
    free(shared);
}

struct source *shared_source_create(int memory, enum wire_clock clock, struct error *error)
{
    static const struct source_methods methods = {read_region, wait_for_doorbell, reply,  trim, has_unread,
                                                  beat,        interrupt,         destroy};
    AUTO_CLOSE int descriptor = memory;
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct stat status;

    if (descriptor < 0) {
        error_set(error, "it had no memory or descriptor to spare for the tracer's buffers");
        return NULL;
    }
    /* Memory that could shrink would let the program kill the daemon with SIGBUS. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) != 0 ||
        status.st_size != sizeof(struct wire_region)) {
        error_set(error, "its buffers are not a sealed memfd of the right size");
        return NULL;
    }
    void *region = mmap(NULL, sizeof(struct wire_region), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (region == MAP_FAILED) {
        error_set(error, "its buffers cannot be mapped: %s", strerror(errno));
        return NULL;
    }
    struct shared_source *shared = memory_allocate(1, sizeof *shared);
    shared->source.methods = &methods;
    shared->region = region;
    shared->clock = clock;
    return &shared->source;
}
