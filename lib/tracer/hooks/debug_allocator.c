#include "tracer/hooks/debug_allocator.h"

#include <sys/auxv.h>

#include "tracer/hooks/hook_body.h"
#include "tracer/modules/real_functions.h"
#include "wire/guard.h"

enum {
    MALLOC_ALIGNMENT = 16,
    QUARANTINE_SLOTS = 1 << 14,
    QUARANTINE_BYTES = 64 << 20,
    LARGEST_QUARANTINED = QUARANTINE_BYTES / 4,
};

static _Atomic(struct wire_guard *) quarantine[QUARANTINE_SLOTS];
static _Atomic size_t quarantined_bytes;
static _Atomic size_t newest;
static _Atomic size_t oldest;

static NOINLINE void report(enum wire_damage damage, const void *block, int64_t offset)
{
    struct call call = CALL_HERE(WIRE_HEAP_MALLOC);

    call.detail = damage;
    record_event(&call, WIRE_DAMAGE, (uint64_t[]){(uintptr_t)block, (uint64_t)offset}, 2, true);
}

static void *allocate(size_t alignment, size_t size, bool is_zeroed)
{
    size_t total = 0;

    alignment = MAX(alignment, MALLOC_ALIGNMENT);
    if (alignment > PTRDIFF_MAX ||
        __builtin_add_overflow(size, sizeof(struct wire_guard) + alignment - MALLOC_ALIGNMENT + WIRE_RED_ZONE, &total))
        total = SIZE_MAX;
    char *start = is_zeroed ? real_unguarded.calloc(1, total) : real_unguarded.malloc(total);
    if (!start)
        return NULL;
    char *block = (char *)(((uintptr_t)start + sizeof(struct wire_guard) + alignment - 1) & ~(alignment - 1));
    struct wire_guard *guard = (struct wire_guard *)block - 1;
    *guard = (struct wire_guard){.size = size, .offset = (uint64_t)(block - start), .front = wire_guard_front(size)};
    guard->tag = wire_guard_tag(guard, (uintptr_t)block);
    memset(block + size, WIRE_RED_BYTE, WIRE_RED_ZONE);
    return block;
}

static bool is_freed(const struct wire_guard *guard)
{
    return guard->tag == ~wire_guard_tag(guard, (uintptr_t)(guard + 1));
}

/* The bytes before an unguarded block may be unmapped: a block of glibc's can begin just after the start of a mapping,
 * though never right at it. */
static bool can_read_guard(const struct wire_guard *guard)
{
    size_t in_page = (uintptr_t)(guard + 1) % SMALLEST_PAGE;

    if (!in_page)
        return system_may_be_readable((uintptr_t)guard);
    return in_page >= sizeof *guard || guard->front.red[WIRE_RED_ZONE - 1] == WIRE_RED_BYTE ||
           system_can_read((uintptr_t)guard);
}

/* Returns NULL unless the block came from the debug allocator. */
static struct wire_guard *find_guard(void *block)
{
    struct wire_guard *guard = (struct wire_guard *)block - 1;

    if (!block || (uintptr_t)block % MALLOC_ALIGNMENT || !can_read_guard(guard))
        return NULL;
    return guard->tag == wire_guard_tag(guard, (uintptr_t)block) || is_freed(guard) ? guard : NULL;
}

static void check_red_zones(const struct wire_guard *guard)
{
    int64_t offset = 0;
    enum wire_damage damage = wire_guard_judge(guard, (const uint8_t *)(guard + 1) + guard->size, &offset);

    if (damage)
        report(damage, guard + 1, offset);
}

static void release(struct wire_guard *guard)
{
    guard->tag = 0;
    real_unguarded.free((char *)(guard + 1) - guard->offset);
}

/* Reports any write to a freed block. Returns whether the block's header can still be trusted. */
static bool check_freed(const struct wire_guard *guard)
{
    const uint8_t *block = (const uint8_t *)(guard + 1);
    int64_t offset = 0;

    if (!is_freed(guard)) {
        report(WIRE_DAMAGE_FREED, block, -(int64_t)sizeof *guard);
        return false;
    }
    if (guard->size && (*block != WIRE_FREED_BYTE || memcmp(block, block + 1, guard->size - 1) != 0)) {
        while ((uint64_t)offset + 1 < guard->size && block[offset] == WIRE_FREED_BYTE)
            offset++;
        report(WIRE_DAMAGE_FREED, block, offset);
    }
    return true;
}

static void replace_in_quarantine(size_t place, struct wire_guard *entering)
{
    struct wire_guard *leaving = atomic_exchange(&quarantine[place % QUARANTINE_SLOTS], entering);

    if (leaving && check_freed(leaving)) {
        quarantined_bytes -= leaving->size;
        release(leaving);
    }
}

static void put_in_quarantine(struct wire_guard *guard)
{
    size_t place = newest++;

    memset(guard + 1, WIRE_FREED_BYTE, guard->size);
    quarantined_bytes += guard->size;
    replace_in_quarantine(place, guard);
    if (quarantined_bytes > QUARANTINE_BYTES && place >= oldest + QUARANTINE_SLOTS)
        oldest = place + 1 - QUARANTINE_SLOTS;
    while (quarantined_bytes > QUARANTINE_BYTES && oldest < place)
        replace_in_quarantine(oldest++, NULL);
}

void debug_allocator_check_quarantine(void)
{
    for (size_t place = 0; place < MIN(newest, QUARANTINE_SLOTS); place++) {
        struct wire_guard *guard = atomic_exchange(&quarantine[place], NULL);

        if (guard)
            check_freed(guard);
    }
}

/* A double free is ignored here, because the daemon finds it in the records. */
static void guarded_free(void *block)
{
    struct wire_guard *guard = find_guard(block);

    if (!guard) {
        if (block && thread_locals.allocator_frame && !thread_locals.suppressed)
            report(WIRE_DAMAGE_HEADER, block, -(int64_t)sizeof *guard);
        real_unguarded.free(block);
        return;
    }
    uint64_t tag = wire_guard_tag(guard, (uintptr_t)block);
    if (__atomic_exchange_n(&guard->tag, ~tag, __ATOMIC_ACQ_REL) != tag)
        return;
    check_red_zones(guard);
    if (guard->size <= LARGEST_QUARANTINED)
        put_in_quarantine(guard);
    else
        release(guard);
}

static void *guarded_malloc(size_t size)
{
    return allocate(0, size, false);
}

static void *guarded_calloc(size_t count, size_t size)
{
    return allocate(0, hook_array_size(count, size), true);
}

/* This always moves the block, so that a stale pointer leads into the quarantine. */
static void *guarded_realloc(void *block, size_t size)
{
    const struct wire_guard *guard = find_guard(block);

    if (block && !guard)
        return real_unguarded.realloc(block, size);
    void *moved = size || !block ? guarded_malloc(size) : NULL;
    if (moved && block)
        memcpy(moved, block, MIN(size, guard->size));
    if (moved || !size)
        guarded_free(block);
    return moved;
}

static void *guarded_reallocarray(void *block, size_t count, size_t size)
{
    return guarded_realloc(block, hook_array_size(count, size));
}

/* Like glibc's memalign, this rounds the alignment up to a power of two. */
static void *guarded_memalign(size_t alignment, size_t size)
{
    size_t power = MALLOC_ALIGNMENT;

    while (power && power < alignment)
        power *= 2;
    return power ? allocate(power, size, false) : real_unguarded.memalign(alignment, size);
}

static int guarded_posix_memalign(void **block, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || !powerof2(alignment))
        return EINVAL;
    void *made = allocate(alignment, size, false);
    if (made)
        *block = made;
    return made ? 0 : ENOMEM;
}

static void *guarded_valloc(size_t size)
{
    return allocate(getauxval(AT_PAGESZ), size, false);
}

static void *guarded_pvalloc(size_t size)
{
    return guarded_valloc(size > PTRDIFF_MAX ? size : roundup(size, getauxval(AT_PAGESZ)));
}

static size_t guarded_usable_size(void *block)
{
    const struct wire_guard *guard = find_guard(block);

    return guard ? guard->size : real_unguarded.malloc_usable_size(block);
}

void debug_allocator_install(void)
{
    real.malloc = guarded_malloc;
    real.free = guarded_free;
    real.calloc = guarded_calloc;
    real.realloc = guarded_realloc;
    real.reallocarray = guarded_reallocarray;
    real.posix_memalign = guarded_posix_memalign;
    real.aligned_alloc = real.memalign = guarded_memalign;
    real.valloc = guarded_valloc;
    real.pvalloc = guarded_pvalloc;
    real.malloc_usable_size = guarded_usable_size;
}
