#include "tracer/hooks/hook_body.h"

#include <limits.h>
#include <string.h>

#include "tracer/hooks/failures.h"
#include "tracer/hooks/jemalloc_statistics.h"
#include "tracer/lifecycle/thread_parking.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/record/heaps.h"
#include "tracer/system/strings.h"
#include "wire/parse.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

enum { CALLS_PER_TIMING = 64 };

/* Starts timing a call. The gaps between timed calls are random, so that a loop cannot fall in step with them. Nothing
 * is timed under --sample, where most calls have no record for a time to belong to. */
uint64_t hook_start_clock(void)
{
    if (session.sample_bytes)
        return 0;
    thread_locals.until_timed = (uint8_t)((stamp_now() * 0x9e3779b97f4a7c15 >> 32) % (2 * CALLS_PER_TIMING - 1));
    return stamp_now();
}

/* Reading the clock costs about as much as a quick malloc, so that cost is measured too, and subtracted. */
void hook_record_time(const struct call *call, uint64_t ended)
{
    uint64_t before = stamp_now();
    uint64_t overhead = stamp_now() - before;

    if (ended > call->started + overhead)
        record_event(call, WIRE_TIMING, (uint64_t[]){(ended - call->started - overhead) * CALLS_PER_TIMING}, 1, false);
    jemalloc_statistics_record_if_due(call);
}

void *hook_record_allocation(const struct call *call, void *block, size_t size)
{
    uint64_t ended = UNLIKELY(call->started) ? stamp_now() : 0;

    if (UNLIKELY(session.sample_bytes)) {
        sampler_take(call, session.pauses ? NULL : block, size);
        if (call->heap == WIRE_HEAP_MALLOC)
            jemalloc_statistics_record_if_due(call);
    }
    if (UNLIKELY(!block))
        failures_note_allocation(call, size);
    if (UNLIKELY(!block || session.pauses))
        return block;
    record_event(call, WIRE_ALLOCATE, (uint64_t[]){(uintptr_t)block, size}, 2, true);
    if (UNLIKELY(ended))
        hook_record_time(call, ended);
    return block;
}

/* Records a free with its stack under --check, except from a pool, whose frees the daemon never judges. A block that
 * may be one of the tracer's own, unrecorded ones is sent with no caller. */
void hook_record_checked_free(const struct call *call, enum wire_type type, const void *block)
{
    struct call checked = *call;
    bool may_be_own = session.has_own_blocks && (range_contains(module_list_loader, call->caller) ||
                                                 range_contains(allocator_code_libc, call->caller));
    bool with_stack = session.checks && !may_be_own && !heaps_is_pool(call->heap);

    checked.detail |= with_stack ? WIRE_WITH_STACK : 0;
    record_event(&checked, type, (uint64_t[]){(uintptr_t)block, may_be_own ? 0 : call->caller}, with_stack ? 1 : 2,
                 with_stack);
}

void hook_releasing(struct call *call, const void *block)
{
    if (block) {
        call->is_moving = true;
        parking_begin_move();
        call->has_released = hook_record_free(call, WIRE_RELEASE, block);
        return;
    }
    python_before_unmapping();
    record_event(call, WIRE_RELEASE, (uint64_t[]){0, call->caller}, 2, false);
}

void *hook_reallocated(const struct call *call, const void *old_block, void *block, size_t size)
{
    /* With a size of 0, a result of NULL means that the block was freed, and not that the call failed. */
    bool is_kept = !block && size;

    if (call->has_released) {
        record_event(call, is_kept ? WIRE_KEPT : WIRE_RELEASED, (uint64_t[]){(uintptr_t)old_block}, 1, false);
        if (is_kept && session.sample_bytes)
            sampler_remember(call, old_block);
    }
    hook_allocated(call, block, size);
    if (call->is_moving)
        parking_end_move();
    return block;
}

static void *end_mapping(struct call *call, void *address, size_t size, enum wire_mapping kind)
{
    hook_end(call);
    /* An allocator also maps memory outside any hook, in its constructor and in its own threads. */
    if (!call->backed_heap && range_contains(allocator_code_library, call->caller))
        call->backed_heap = WIRE_HEAP_MALLOC + 1;
    bool is_backing = call->backed_heap == WIRE_HEAP_MALLOC + 1;
    call->heap = kind;
    /* Walking the stack may take the lock while the allocator holds its own. No report shows such a stack anyway. */
    bool with_stack = !call->backed_heap || heaps_is_pool((uint8_t)(call->backed_heap - 1));
    if (address != MAP_FAILED && (is_backing || !session.pauses))
        record_event(call, WIRE_MAP, (uint64_t[]){(uintptr_t)address, size}, 2, with_stack);
    return address;
}

/* Shared memory outlives its mappings, which may be too brief for the daemon to see, so the tracer names the file. */
static COLD void record_shared_memory(const struct call *call, const void *address, int descriptor)
{
    char link[sizeof "/proc/thread-self/fd/4294967295"];
    char path[sizeof WIRE_SHM_FOLDER + NAME_MAX] = {0};
    struct stat status;

    *strings_put_number(stpcpy(link, "/proc/thread-self/fd/"), (uint64_t)descriptor) = '\0';
    long length = system_call(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    if (length < 1 || !(wire_skip_prefix(path, WIRE_SHM_FOLDER) || wire_skip_prefix(path, WIRE_MEMFD_PREFIX)) ||
        !system_stat(descriptor, "", &status))
        return;
    struct wire_segment segment = {(uintptr_t)address, status.st_dev, status.st_ino, descriptor, !status.st_blocks};
    struct thread *thread = thread_acquire(call);
    if (!thread)
        return;
    record_write_note(thread, WIRE_SEGMENT, &segment, sizeof segment, path, (size_t)length);
    thread_release(thread);
}

void *hook_mapped(struct call *call, void *address, size_t size, int protection, int flags, int descriptor)
{
    KEEP_ERRNO;

    call->is_mapping = true;
    if (UNLIKELY(address == MAP_FAILED))
        failures_note_mapping(call, size, protection, flags);
    uint8_t pool = call->backed_heap ? 0 : python_pool_of_mapping(call->caller, size, flags);
    if (pool)
        call->backed_heap = pool + 1;
    end_mapping(call, address, size, flags & MAP_ANONYMOUS ? WIRE_MAPPING_ANONYMOUS : WIRE_MAPPING_OF_FILE);
    if ((flags & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED && address != MAP_FAILED && !call->backed_heap &&
        descriptor >= 0)
        record_shared_memory(call, address, descriptor);
    return address;
}

int hook_unmapped(const struct call *call, int result, const void *address, size_t size)
{
    hook_end(call);
    if (result == 0)
        record_event(call, WIRE_UNMAPPED, (uint64_t[]){(uintptr_t)address, size}, 2, false);
    return result;
}

void *hook_remapped(struct call *call, const void *old_address, size_t old_size, void *address, size_t size, int flags)
{
    call->is_mapping = true;
    if (UNLIKELY(address == MAP_FAILED))
        failures_note_remapping(call, size, flags);
    if (address != MAP_FAILED && !(flags & MREMAP_DONTUNMAP))
        hook_unmapped(call, 0, old_address, old_size);
    return end_mapping(call, address, size, flags & MREMAP_DONTUNMAP ? WIRE_MAPPING_ANONYMOUS : WIRE_MAPPING_MOVED);
}
