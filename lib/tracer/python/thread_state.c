#include "tracer/python/thread_state.h"

#include <pthread.h>

#include "tracer/modules/module_list.h"
#include "tracer/python/interpreter.h"
#include "tracer/record/thread.h"
#include "tracer/session.h"
#include "tracer/system/libc.h"
#include "tracer/system/lock.h"
#include "tracer/system/symbols.h"

enum { MAX_PLACES = 256, NO_PLACE = -1, HASH_FACTOR = 31 };

/* In TLS there are two, and one of them is cleared while the thread does not hold the GIL. */
static _Atomic int places[2] = {NO_PLACE, NO_PLACE};

static __typeof__(pthread_getspecific) *_Atomic get_specific;

void python_threads_forget(void)
{
    places[0] = places[1] = NO_PLACE;
}

/* glibc's table of a thread's TLS blocks. The loader may be in the middle of moving it. */
static const uintptr_t *find_tls(const struct call *call)
{
    const struct {
        uintptr_t value; /* the entry before the first holds their count */
        uintptr_t to_free;
    } *table = NULL;

    if (range_contains(module_list_loader, call->caller))
        return NULL;
    __asm__("mov %%fs:8, %0" : "=r"(table));
    return python.tls_id && python.tls_id <= table[-1].value && table[python.tls_id].value != UINTPTR_MAX
               ? (const uintptr_t *)table[python.tls_id].value
               : NULL;
}

static uintptr_t read_place(const struct python_thread *thread, int place)
{
    if (!python.layout.has_state_in_tls)
        return (uintptr_t)get_specific((pthread_key_t)place);
    return thread->tls ? thread->tls[place] : 0;
}

static bool is_own_state(uintptr_t state)
{
    return state % sizeof state == 0 && system_can_read(state) && system_can_read(state + python.layout.thread_id) &&
           python_word(state, python.layout.thread_id) == (uintptr_t)pthread_self();
}

/* Before glibc 2.34 it is in libpthread, which may be loaded only with Python; see libc.h for why it is not linked. */
static bool find_get_specific(void)
{
    if (get_specific)
        return true;
    lock_take();
    const struct module *libpthread = module_list_find(module_list_libpthread.start);
    get_specific = symbols_find(libc.link_map, "pthread_getspecific");
    if (!get_specific && libpthread)
        get_specific = symbols_find(libpthread->link_map, "pthread_getspecific");
    lock_release();
    return get_specific;
}

static COLD void search(struct python_thread *thread)
{
    size_t words = python.layout.has_state_in_tls ? python.tls_size / sizeof(uintptr_t) : MAX_PLACES;
    int count = words < MAX_PLACES ? (int)words : MAX_PLACES;
    int found[] = {NO_PLACE, NO_PLACE};
    uint64_t hash = *python.main;

    if (!hash || !find_get_specific())
        return;
    for (int place = 0; place < count; place++)
        hash = hash * HASH_FACTOR + read_place(thread, place);
    if (hash == thread->searched)
        return;
    thread->searched = hash;
    for (int place = 0; place < count && found[python.layout.has_state_in_tls] == NO_PLACE; place++) {
        uintptr_t state = read_place(thread, place);

        if (is_own_state(state) && python_word(state, PYTHON_THREAD_INTERPRETER) == *python.main)
            found[found[0] != NO_PLACE] = place;
    }
    if (found[0] == NO_PLACE)
        return;
    python_hook();
    places[1] = found[1];
    places[0] = found[0];
}

static uintptr_t read_state(const struct python_thread *thread)
{
    int first = atomic_load_explicit(&places[0], memory_order_acquire);
    int second = atomic_load_explicit(&places[1], memory_order_relaxed);
    uintptr_t state = first == NO_PLACE ? 0 : read_place(thread, first);

    return state || second == NO_PLACE ? state : read_place(thread, second);
}

/* After a fork or a restart, the interpreter may take another key. It is the main thread that does either. */
static COLD uintptr_t find_new_state(struct python_thread *thread)
{
    bool is_main = thread_locals.thread && thread_locals.thread->tid == session.pid;

    if (places[0] == NO_PLACE || (is_main && (thread->state || session.was_forked)))
        search(thread);
    uintptr_t state = read_state(thread);
    if (!state || state == thread->rejected)
        return 0;
    *(is_own_state(state) ? &thread->state : &thread->rejected) = state;
    return state == thread->state ? state : 0;
}

uintptr_t python_thread_state(struct python_thread *thread, const struct call *call)
{
    if (python.layout.has_state_in_tls && !thread->tls && !(thread->tls = find_tls(call)))
        return 0;
    uintptr_t state = read_state(thread);
    if (UNLIKELY(!state || state != thread->state))
        state = find_new_state(thread);
    /* A thread with no state may be allocating while another closes the library. */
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
