#include "tracer/x86_64/python/collector.h"

#include "tracer/python.h"
#include "tracer/session.h"
#include "tracer/x86_64/python/interpreter.h"
#include "tracer/x86_64/python/thread_state.h"

_Atomic bool python_is_running;

/* Part of the GIL. `switches` goes up whenever `holder` changes, and neither changes when the GIL is released. */
struct gil_history {
    _Atomic uintptr_t holder;
    int locked;
    _Atomic uint64_t switches;
};

/* The state of the thread that runs the present collection, or 0 if that is not known. */
static _Atomic uintptr_t collector;
/* The GIL's switches when the flag was last seen clear. */
static _Atomic uint64_t idle_switches;
/* The latest session that has seen the flag clear. A fork during another thread's collection leaves it set for good. */
static _Atomic uint32_t idle_generation;

/* Every thread reads these variables, so they are written only when they change. */
static void note_idle(uint64_t switches)
{
    if (UNLIKELY(collector))
        collector = 0;
    if (UNLIKELY(idle_switches != switches))
        idle_switches = switches;
    if (UNLIKELY(idle_generation != session_generation()))
        idle_generation = session_generation();
}

static bool runs_collection(uintptr_t state, uintptr_t interpreter)
{
    uintptr_t gil_base = python.layout.runtime_gil_holder ? python.runtime : interpreter;
    const struct gil_history *gil = (const void *)(gil_base + python.gil_holder);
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
    uintptr_t known = collector;
    return !known || known == state;
}

/* Returns the main interpreter, or 0 once it has begun to shut down. Its memory may be freed or unmapped after that, so
 * frees stop looking at it until an allocation finds that it has been started again. */
static uintptr_t find_running_interpreter(void)
{
    uintptr_t interpreter = *python.finalizing || !python.collecting ? 0 : *python.main;
    bool is_running = interpreter != 0;

    if (UNLIKELY(atomic_load_explicit(&python_is_running, memory_order_relaxed) != is_running))
        python_is_running = is_running;
    return interpreter;
}

void python_collector_watch(uintptr_t state)
{
    uintptr_t interpreter = find_running_interpreter();

    if (interpreter)
        runs_collection(state, interpreter);
}

/* Only a thread that has a state may look, since nothing keeps the library from being closed under any other. */
bool python_is_collecting_slowly(const struct call *call)
{
    uintptr_t state = python.found ? python_thread_state_unchecked(call) : 0;
    uintptr_t interpreter = state ? find_running_interpreter() : 0;

    return interpreter && runs_collection(state, interpreter);
}
