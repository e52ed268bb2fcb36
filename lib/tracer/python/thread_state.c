#include "tracer/python/thread_state.h"

#include <pthread.h>

#include "tracer/cpu.h"
#include "tracer/modules/module_list.h"
#include "tracer/python.h"
#include "tracer/python/interpreter.h"
#include "tracer/record/thread.h"
#include "tracer/session.h"
#include "tracer/system/libc.h"
#include "tracer/system/lock.h"
#include "tracer/system/symbols.h"

enum { MAX_SLOTS = 256, NO_SLOT = -1, HASH_FACTOR = 31 };

/* The pthread key, or two indexes in the interpreter's TLS, of which one is cleared while the GIL is not held. */
static _Atomic int slots[2] = {NO_SLOT, NO_SLOT};

static __typeof__(pthread_getspecific) *_Atomic get_specific;

void python_threads_forget(void)
{
    slots[1] = NO_SLOT;
    slots[0] = NO_SLOT;
}

/* Returns the interpreter's block of TLS, or NULL. A call from the loader may come while that moves the table. */
static const uintptr_t *find_tls(const struct call *call)
{
    const struct {
        uintptr_t value; /* the entry before the first holds their count */
        uintptr_t to_free;
    } *table = cpu_tls_table();

    if (range_contains(module_list_loader, call->caller) || !python.tls_id || python.tls_id > table[-1].value)
        return NULL;
    return table[python.tls_id].value == UINTPTR_MAX ? NULL : (const uintptr_t *)table[python.tls_id].value;
}

static uintptr_t read_slot(const struct python_thread *thread, int slot)
{
    if (!python.layout.has_state_in_tls)
        return (uintptr_t)get_specific((pthread_key_t)slot);
    return thread->tls ? thread->tls[slot] : 0;
}

static bool is_own_state(uintptr_t state)
{
    return state % sizeof state == 0 && system_can_read(state) && system_can_read(state + python.layout.thread_id) &&
           python_word(state, python.layout.thread_id) == (uintptr_t)pthread_self();
}

/* Before glibc 2.34 this is in libpthread, which may come only with Python. libc.h says why it is not linked. */
static bool find_get_specific(void)
{
    if (get_specific)
        return true;
    HOLD_LOCK;
    const struct module *libpthread = module_list_find(module_list_libpthread.start);
    get_specific = symbols_find(libc.link_map, "pthread_getspecific");
    if (!get_specific && libpthread)
        get_specific = symbols_find(libpthread->link_map, "pthread_getspecific");
    return get_specific;
}

/* Finds the slots that hold this thread's state, unless no slot has changed since the thread's last search. */
static COLD void search_slots(struct python_thread *thread)
{
    size_t words = python.layout.has_state_in_tls ? python.tls_size / sizeof(uintptr_t) : MAX_SLOTS;
    int count = words < MAX_SLOTS ? (int)words : MAX_SLOTS;
    int found[] = {NO_SLOT, NO_SLOT};
    int found_count = 0;
    uint64_t hash = *python.main;

    if (!hash || !find_get_specific())
        return;
    for (int slot = 0; slot < count; slot++)
        hash = hash * HASH_FACTOR + read_slot(thread, slot);
    if (hash == thread->searched_hash)
        return;
    thread->searched_hash = hash;
    for (int slot = 0; slot < count && found_count < (python.layout.has_state_in_tls ? 2 : 1); slot++) {
        uintptr_t state = read_slot(thread, slot);

        if (is_own_state(state) && python_word(state, PYTHON_THREAD_INTERPRETER) == *python.main)
            found[found_count++] = slot;
    }
    if (!found_count)
        return;
    python_started();
    slots[1] = found[1];
    slots[0] = found[0];
}

static uintptr_t read_state(const struct python_thread *thread)
{
    int first = atomic_load_explicit(&slots[0], memory_order_acquire);
    int second = atomic_load_explicit(&slots[1], memory_order_relaxed);
    uintptr_t state = first == NO_SLOT ? 0 : read_slot(thread, first);

    return state || second == NO_SLOT ? state : read_slot(thread, second);
}

/* After a fork or a restart, the interpreter may take another key. It is the main thread that does either. */
static COLD uintptr_t find_new_state(struct python_thread *thread)
{
    bool is_main = thread_locals.thread && thread_locals.thread->tid == session.pid;

    if (slots[0] == NO_SLOT || (is_main && (thread->state || session.was_forked)))
        search_slots(thread);
    uintptr_t state = read_state(thread);
    if (!state || state == thread->rejected)
        return 0;
    if (is_own_state(state))
        thread->state = state;
    else
        thread->rejected = state;
    return state == thread->state ? state : 0;
}

uintptr_t python_thread_state(struct python_thread *thread, const struct call *call)
{
    if (python.layout.has_state_in_tls && !thread->tls) {
        thread->tls = find_tls(call);
        if (!thread->tls)
            return 0;
    }
    uintptr_t state = read_state(thread);
    if (UNLIKELY(!state || state != thread->state))
        state = find_new_state(thread);
    /* Only a thread with a state reads the runtime: one without may be allocating while another closes the library. */
    uintptr_t finalizing = state ? *python.finalizing : 0;
    return !finalizing || finalizing == state ? state : 0;
}

uintptr_t python_thread_state_unchecked(const struct call *call)
{
    struct python_thread thread = {0};

    /* The loader frees a few blocks between unmapping a library and letting us know. */
    if (range_contains(module_list_loader, call->caller))
        return 0;
    if (python.layout.has_state_in_tls)
        thread.tls = find_tls(call);
    return read_state(&thread);
}
