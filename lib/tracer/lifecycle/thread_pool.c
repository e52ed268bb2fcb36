#include "tracer/lifecycle/thread_pool.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "tracer/record/record.h"
#include "tracer/transport/region_map.h"
#include "tracer/unwind/unwinder.h"

enum { ROTATING_PROBES = 8, STATE_ALIGNMENT = 64 };

static uint32_t next_probe; /* under the lock */

static struct thread *create_state(void)
{
    _Static_assert(sizeof(struct thread) <= STATE_ALIGNMENT, "the unwinder follows the thread");
    bool has_ring = thread_count < WIRE_RINGS && region_map_extend(thread_count);
    struct thread *thread = has_ring ? system_map(STATE_ALIGNMENT + unwinder_size) : NULL;

    if (!thread)
        return NULL;
    thread->unwinder = (struct unwinder *)((char *)thread + STATE_ALIGNMENT);
    thread->index = thread_count;
    thread_states[thread_count] = thread;
    thread_count++;
    return thread;
}

/* A dead thread may have left records unread, so the ring goes on from its head. */
static void bind_to_ring(struct thread *thread)
{
    struct wire_region *region = session.region;

    thread->ring = &region->rings[thread->index];
    thread->buffer = region_map_buffer(thread->index);
    thread->mask = wire_ring_size(thread->index) - 1;
    thread->head = atomic_load(&thread->ring->head);
    thread->limit = thread->head;
    thread->busy = NULL;
    unwinder_reset(thread->unwinder);
    if (atomic_load(&region->rings_used) <= thread->index)
        atomic_store(&region->rings_used, thread->index + 1);
}

void thread_pool_reset(void)
{
    if (!thread_count && !create_state())
        return;
    thread_states[WIRE_COMMON_RING]->tid = 0;
    bind_to_ring(thread_states[WIRE_COMMON_RING]);
}

static bool is_vacant(const struct thread *thread, int32_t own_tid)
{
    return thread->tid == own_tid || (system_call(SYS_tgkill, session.pid, thread->tid, 0) != 0 && errno == ESRCH);
}

/* Looks for a dead thread's state in the large rings and a few others, so that this stays cheap among thousands. */
static struct thread *find_state(int32_t tid)
{
    for (uint32_t index = WIRE_COMMON_RING + 1; index < thread_count && index < WIRE_LARGE_RINGS; index++)
        if (is_vacant(thread_states[index], tid))
            return thread_states[index];
    for (uint32_t probe = 0; probe < ROTATING_PROBES && WIRE_LARGE_RINGS + probe < thread_count; probe++) {
        struct thread *thread = thread_states[WIRE_LARGE_RINGS + next_probe++ % (thread_count - WIRE_LARGE_RINGS)];

        if (is_vacant(thread, tid))
            return thread;
    }
    return create_state();
}

static void introduce(struct thread *thread, int32_t tid)
{
    struct wire_thread introduction = {
        .tid = tid, .self = (uintptr_t)pthread_self(), .known = thread_locals.known_generation == session_generation()};

    system_call(SYS_prctl, PR_GET_NAME, introduction.name, 0, 0, 0);
    thread->tid = tid;
    thread_locals.known_generation = session_generation();
    record_write_note(thread, WIRE_THREAD, &introduction, sizeof introduction, NULL, 0);
}

/* Called with the lock held. Returns NULL if the thread has to use the common ring. */
static struct thread *claim_own_state(const struct call *call, int32_t tid)
{
    struct thread *thread = thread_locals.thread;
    bool current = thread_locals.generation == session_generation();

    /* A vfork child would leave its tid, soon that of a dead thread, on the state that its parent goes on using. */
    if (system_pid() != session.pid)
        return NULL;
    if (thread && thread->tid == tid) {
        if (thread->busy && !thread_frame_is_stale(thread->busy, call))
            return NULL;
    } else {
        thread = find_state(tid);
        if (!thread)
            return NULL;
    }
    bind_to_ring(thread);
    if (!current)
        introduce(thread, tid);
    thread->busy = call->frame;
    thread_locals.thread = thread;
    thread_locals.generation = session_generation();
    return thread;
}

struct thread *thread_pool_claim(const struct call *call)
{
    struct thread *common = thread_acquire_common();

    if (!common)
        return NULL;
    int32_t tid = system_tid();
    struct thread *own = claim_own_state(call, tid);
    if (own) {
        lock_release();
        return own;
    }
    unwinder_reset(common->unwinder);
    if (common->tid != tid || thread_locals.known_generation != session_generation())
        introduce(common, tid);
    return common;
}
