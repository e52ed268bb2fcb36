#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/ingest/source.h"
#include "wire/futex.h"

struct shared_source {
    struct source source;
    struct wire_region *region;
    enum wire_clock clock;
    uint32_t doorbell; /* as it was before the last read */
    uint32_t lanes_used;
    uint32_t patches_sent;
    _Atomic bool interrupted;
    uint32_t tails[WIRE_LANES]; /* the region's own could be overwritten */
};

static bool read_lane(struct shared_source *shared, struct lanes *lanes, uint32_t index)
{
    struct wire_lane *lane = &shared->region->lanes[index];
    uint32_t head = atomic_load_explicit(&lane->head, memory_order_acquire);
    uint32_t words = head - shared->tails[index];

    /* With a wrong tail, the writer would wait for ever for room. */
    if (atomic_load_explicit(&lane->tail, memory_order_relaxed) != shared->tails[index])
        return false;
    if (!words)
        return true;
    uint64_t *copy = lanes_extend(lanes, index, words);
    if (!copy)
        return false;
    const uint64_t *ring = wire_ring(shared->region, index);
    uint32_t size = wire_ring_size(index);
    uint32_t start = shared->tails[index] & (size - 1);
    uint32_t before_wrap = words < size - start ? words : size - start;
    memcpy(copy, ring + start, before_wrap * sizeof *ring);
    memcpy(copy + before_wrap, ring, (words - before_wrap) * sizeof *ring);
    shared->tails[index] = head;
    atomic_store(&lane->tail, head);
    if (atomic_exchange(&lane->waiting, 0))
        wire_futex_wake(&lane->tail);
    return true;
}

static enum source_result read_region(struct source *source, struct lanes *lanes)
{
    struct shared_source *shared = (struct shared_source *)source;
    struct wire_region *region = shared->region;

    shared->doorbell = atomic_load(&region->doorbell);
    source->horizon = wire_horizon(region, shared->clock);
    uint32_t used = atomic_load(&region->lanes_used);
    if (!used || used < shared->lanes_used || used > WIRE_LANES || region->status.gave_up > 1 ||
        region->status.dismissed)
        return SOURCE_CORRUPT;
    shared->lanes_used = used;
    for (uint32_t index = 0; index < used; index++)
        if (!read_lane(shared, lanes, index))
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

static void answer(struct source *source, uint32_t question, const struct wire_patch *patches, size_t count)
{
    struct shared_source *shared = (struct shared_source *)source;
    struct wire_region *region = shared->region;

    for (size_t index = 0; index < count; index++)
        region->patches[shared->patches_sent++ % WIRE_MAX_PATCHES] = patches[index];
    atomic_store(&region->answered, question);
    wire_futex_wake(&region->answered);
}

/* The pages stay in the process. They are only no longer mapped here. */
static void trim(struct source *source)
{
    struct shared_source *shared = (struct shared_source *)source;

    madvise(shared->region, sizeof *shared->region, MADV_DONTNEED);
}

static bool has_unannounced(const struct source *source)
{
    const struct wire_region *region = ((const struct shared_source *)source)->region;
    uint32_t used = region->lanes_used;

    for (uint32_t index = 0; index < used && index < WIRE_LANES; index++)
        if (region->lanes[index].head != region->lanes[index].tail)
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
    static const struct source_methods methods = {read_region, wait_for_doorbell, answer, trim, has_unannounced,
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
