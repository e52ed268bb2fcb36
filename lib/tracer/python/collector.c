#include "tracer/python/collector.h"

#include "tracer/hooks/event.h"
#include "tracer/python.h"
#include "tracer/python/interpreter.h"
#include "tracer/python/thread_state.h"

_Atomic bool python_is_running;

/* The state of the thread that runs the present collection, or 0 if that is not known. */
static _Atomic uintptr_t collector;
/* The GIL's count of switches when the collector's flag was last seen clear. */
static _Atomic uint64_t idle_switches;
/* The latest session that has seen the flag clear. A fork during another thread's collection leaves it set for good. */
static _Atomic uint32_t idle_generation;
/* The interpreter has been seen to shut down, and no allocation has found it running since. */
static _Atomic bool has_shut_down;

/* Every thread reads these variables, so they are written only when they change. */
ALWAYS_INLINE void note_idle(uint64_t switches)
{
    if (UNLIKELY(collector))
        collector = 0;
    if (UNLIKELY(idle_switches != switches))
        idle_switches = switches;
    if (UNLIKELY(idle_generation != session_generation()))
        idle_generation = session_generation();
}

/* Returns the main interpreter, or 0 once it has begun to shut down. Its memory may be freed or unmapped after that, so
 * frees stop looking at it until an allocation finds that it has been started again. */
ALWAYS_INLINE uintptr_t find_running_interpreter(void)
{
    uintptr_t interpreter = *python.finalizing || !python.collecting ? 0 : *python.main;
    bool is_running = interpreter != 0;

    if (UNLIKELY(atomic_load_explicit(&python_is_running, memory_order_relaxed) != is_running)) {
        python_is_running = is_running;
        if (!is_running)
            has_shut_down = true;
    }
    return interpreter;
}

/* Returns whether a collection is running, and keeps `collector` up to date. */
ALWAYS_INLINE bool look_at_flag(void)
{
    uintptr_t interpreter = find_running_interpreter();

    if (!interpreter)
        return false;
    uintptr_t gil_base = python.layout.runtime_gil_holder ? python.runtime : interpreter;
    const struct python_gil *gil = (const void *)(gil_base + python.gil_holder);
    const _Atomic int *is_collecting = (const void *)(interpreter + python.collecting);
    uint64_t switches = gil->switches;

    if (LIKELY(!*is_collecting)) {
        note_idle(switches);
        return false;
    }
    if (idle_generation != session_generation())
        return false;
    uintptr_t holder = gil->holder;
    if (!collector && !python.layout.is_free_threaded && gil->switches == idle_switches)
        collector = holder;
    return true;
}

void python_collector_watch(void)
{
    look_at_flag();
    if (UNLIKELY(has_shut_down) && !*python.finalizing && atomic_exchange(&has_shut_down, false))
        python_restarted();
}

/* For an interpreter that can be unmapped. Its library cannot be closed under a thread that has a state, and during a
 * shutdown python_before_unmapping waits for every thread that is between thread_acquire and thread_release. */
static NOINLINE bool look_at_flag_unless_unmapped(const struct call *call)
{
    struct thread *thread = python_thread_state_unchecked(call) ? thread_acquire(call) : NULL;

    if (!thread)
        return false;
    bool is_collecting = look_at_flag();
    thread_release(thread);
    return is_collecting;
}

bool python_is_collecting_slowly(const struct call *call)
{
    if (!python.found)
        return false;
    bool is_collecting = python.is_permanent ? look_at_flag() : look_at_flag_unless_unmapped(call);
    if (LIKELY(!is_collecting))
        return false;
    uintptr_t state = python_thread_state_unchecked(call);
    uintptr_t known = collector;
    return state && (!known || known == state);
}
