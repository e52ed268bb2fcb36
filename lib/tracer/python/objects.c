#include "tracer/python/objects.h"

#include <string.h>

#include "python/allocator.h"
#include "tracer/hooks/hook.h"
#include "tracer/python.h"
#include "tracer/python/interpreter.h"
#include "tracer/python/object_sample.h"
#include "tracer/python/reused_objects.h"
#include "tracer/record/heaps.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"
#include "tracer/system/symbols.h"
#include "tracer/transport/transport.h"

enum mode { MODE_FORWARD, MODE_SAMPLE, MODE_EVERY_OBJECT };

/* How the interpreter's own allocator works. */
struct arenas {
    size_t largest; /* the largest request that it serves from its arenas; 0 if it leaves all to malloc */
    size_t padding; /* the bytes that it adds to each request */
    bool is_mimalloc;
};

typedef void accessor(enum python_domain domain, struct python_allocator *allocator);

static struct {
    struct range code; /* empty unless an interpreter is known */
    accessor *get_allocator;
    accessor *set_allocator;
    const char *(*name_allocator)(void);
    int (*holds_gil)(void);
    bool is_described; /* `state.arenas` has been worked out in this session */
    bool is_installed[PYTHON_DOMAINS];
} interpreter;

/* What each call of a hook reads. If tracemalloc has put itself in front of our hooks, they stay after a detach, and
 * the next attach may want another mode. */
static struct {
    struct python_allocator originals[PYTHON_DOMAINS];
    size_t fast_below;                   /* a smaller request takes the fast path, unless it is the one to be sampled */
    const _Atomic uintptr_t *finalizing; /* the interpreter's flag, until that has been seen set */
    enum mode mode;
    bool is_following; /* see reused_objects.h; no request takes the fast path meanwhile */
    uint8_t heap;
    struct arenas arenas;
} state;

ALWAYS_INLINE bool begin_recording_all(struct call *call)
{
    return state.mode == MODE_EVERY_OBJECT && hook_begin(call, NULL);
}

/* The fast path rounds sizes as pymalloc does, so it takes only the requests for which that gives the footprint. */
static void set_following(bool is_following)
{
    size_t largest_fast = state.arenas.is_mimalloc ? MIMALLOC_EVENLY_SPACED : PYMALLOC_LARGEST;
    bool is_fast = state.mode == MODE_SAMPLE && !is_following && !state.arenas.padding;

    state.is_following = is_following;
    state.fast_below = is_fast ? largest_fast + 1 : 0;
}

/* The GIL is checked because, until 3.11, an extension gets away with asking for a large block without it. */
ALWAYS_INLINE void follow_reused_objects(struct call *call)
{
    if (state.is_following && interpreter.holds_gil() && !reused_objects_follow(call))
        set_following(false);
}

/* A hooked pymalloc is no longer inlined into its callers, so in a stripped interpreter it would become the one site of
 * all that it passes on to malloc. Inside a call that is begun here, malloc's hook records our caller as its own. */
ALWAYS_INLINE bool begin_passing_to_malloc(struct call *call, size_t size)
{
    return state.mode == MODE_SAMPLE && size > state.arenas.largest && !thread_locals.allocator_frame &&
           hook_begin(call, NULL);
}

ALWAYS_INLINE void *end_passing_to_malloc(const struct call *call, void *block)
{
    hook_end(call);
    return block;
}

static void *record_sample(struct call *call, void *block, size_t size, size_t footprint,
                           const struct python_allocator *original)
{
    bool is_object = original == &state.originals[PYTHON_DOMAIN_OBJECTS];

    object_sample_record(call, block, footprint);
    if (address_set_has(block) && reused_objects_add(block, size, footprint, is_object))
        set_following(true);
    return block;
}

ALWAYS_INLINE void drop_sample(const void *block)
{
    if (reused_objects_remove(block))
        set_following(true);
}

/* Returns the size to record if the request is one of the sample, and otherwise 0. */
ALWAYS_INLINE size_t footprint_if_sampled(size_t size)
{
    if (state.mode != MODE_SAMPLE || size > state.arenas.largest)
        return 0;
    size_t footprint = python_footprint(size + state.arenas.padding, state.arenas.is_mimalloc);
    return object_sample_skips(footprint) || !object_sample_take() ? 0 : footprint;
}

/* mimalloc has blocks of 8 bytes, which the set of sampled addresses could not tell from their neighbours. */
ALWAYS_INLINE size_t widen(size_t size)
{
    return size < ADDRESS_SET_GRANULE && state.arenas.is_mimalloc ? ADDRESS_SET_GRANULE : size;
}

/* Py_FinalizeEx may be inlined or bypassed, so it is not patched. It sets its flag once the threads have been joined
 * and the exit handlers have run, and makes a string to ask whether stdout is closed before it frees anything. */
ALWAYS_INLINE bool is_tearing_down(void)
{
    return atomic_load_explicit(state.finalizing, memory_order_relaxed) != 0;
}

/* The daemon may want a snapshot while the modules are still whole. */
static COLD void announce_teardown(void)
{
    static const _Atomic uintptr_t never;
    KEEP_ERRNO;

    state.finalizing = &never;
    uint32_t request = session.scans_at_exit ? record_request(WIRE_TEARDOWN) : 0;
    if (request)
        transport_wait_for_scan(request);
}

/* These four functions are the slow paths, to which the hooks jump. */
static NOINLINE void *allocate_slowly(void *context, size_t size, const struct python_allocator *original)
{
    struct call call = CALL_HERE(state.heap);

    if (UNLIKELY(is_tearing_down()))
        announce_teardown();
    if (begin_recording_all(&call))
        return hook_allocated(&call, original->allocate(context, size), size);
    follow_reused_objects(&call);
    if (begin_passing_to_malloc(&call, size))
        return end_passing_to_malloc(&call, original->allocate(context, size));
    size_t sampled = footprint_if_sampled(size);
    if (!sampled)
        return original->allocate(context, size);
    return record_sample(&call, original->allocate(context, widen(size)), size, sampled, original);
}

static NOINLINE void *allocate_zeroed_slowly(void *context, size_t count, size_t size,
                                             const struct python_allocator *original)
{
    struct call call = CALL_HERE(state.heap);

    if (begin_recording_all(&call))
        return hook_allocated(&call, original->allocate_zeroed(context, count, size), count * size);
    follow_reused_objects(&call);
    if (begin_passing_to_malloc(&call, hook_array_size(count, size)))
        return end_passing_to_malloc(&call, original->allocate_zeroed(context, count, size));
    size_t sampled = footprint_if_sampled(hook_array_size(count, size));
    if (!sampled)
        return original->allocate_zeroed(context, count, size);
    return record_sample(&call, original->allocate_zeroed(context, 1, widen(count * size)), count * size, sampled,
                         original);
}

static NOINLINE void *reallocate_slowly(void *context, void *old_block, size_t size,
                                        const struct python_allocator *original)
{
    struct call call = CALL_HERE(state.heap);

    if (begin_recording_all(&call)) {
        if (old_block)
            hook_releasing(&call, old_block);
        return hook_reallocated(&call, old_block, original->reallocate(context, old_block, size), size);
    }
    follow_reused_objects(&call);
    bool was_sampled = address_set_has(old_block);
    if (!was_sampled && begin_passing_to_malloc(&call, size))
        return end_passing_to_malloc(&call, original->reallocate(context, old_block, size));
    size_t sampled = footprint_if_sampled(size);
    if (was_sampled) {
        drop_sample(old_block);
        object_sample_release(&call, WIRE_RELEASE, old_block);
    }
    /* A block from malloc stays there when it shrinks. The only sign of that is a call of malloc's hook. */
    hook_expect_no_call();
    void *block = original->reallocate(context, old_block, sampled ? widen(size) : size);
    bool is_from_malloc = !state.arenas.is_mimalloc && hook_was_called();
    if (was_sampled)
        object_sample_end_move(&call, old_block, block != NULL);
    return sampled && !is_from_malloc ? record_sample(&call, block, size, sampled, original) : block;
}

static NOINLINE void release_slowly(void *context, void *block, const struct python_allocator *original)
{
    struct call call = CALL_HERE(state.heap);
    bool records_all = block && begin_recording_all(&call);

    if (records_all) {
        hook_freeing(&call, block);
    } else if (address_set_has(block)) {
        drop_sample(block);
        object_sample_release(&call, WIRE_FREE, block);
    }
    original->release(context, block);
    if (records_all)
        hook_end(&call);
}

ALWAYS_INLINE bool allocates_fast(size_t size)
{
    return LIKELY(size < state.fast_below) && LIKELY(object_sample_skips(python_footprint(size, false)));
}

ALWAYS_INLINE bool releases_fast(const void *block)
{
    return LIKELY(state.mode == MODE_SAMPLE) && LIKELY(!address_set_has(block));
}

/* This keeps the fast path of a hook in one cache line. */
#define HOT_ENTRY __attribute__((aligned(64)))

/* The context stays the original allocator's, so a thread may see any mix of old and new fields while they are set. */
#define DEFINE_HOOKS(name, domain)                                                     \
    static HOT_ENTRY void *name##_allocate(void *context, size_t size)                 \
    {                                                                                  \
        if (LIKELY(!is_tearing_down()) && allocates_fast(size))                        \
            return state.originals[domain].allocate(context, size);                    \
        return allocate_slowly(context, size, &state.originals[domain]);               \
    }                                                                                  \
    static void *name##_allocate_zeroed(void *context, size_t count, size_t size)      \
    {                                                                                  \
        if (allocates_fast(hook_array_size(count, size)))                              \
            return state.originals[domain].allocate_zeroed(context, count, size);      \
        return allocate_zeroed_slowly(context, count, size, &state.originals[domain]); \
    }                                                                                  \
    static void *name##_reallocate(void *context, void *old_block, size_t size)        \
    {                                                                                  \
        if (releases_fast(old_block) && allocates_fast(size))                          \
            return state.originals[domain].reallocate(context, old_block, size);       \
        return reallocate_slowly(context, old_block, size, &state.originals[domain]);  \
    }                                                                                  \
    static HOT_ENTRY void name##_release(void *context, void *block)                   \
    {                                                                                  \
        if (releases_fast(block))                                                      \
            state.originals[domain].release(context, block);                           \
        else                                                                           \
            release_slowly(context, block, &state.originals[domain]);                  \
    }

DEFINE_HOOKS(memory, PYTHON_DOMAIN_MEMORY)
DEFINE_HOOKS(objects, PYTHON_DOMAIN_OBJECTS)

static const struct python_allocator hooks[PYTHON_DOMAINS] = {
    [PYTHON_DOMAIN_MEMORY] = {NULL, memory_allocate, memory_allocate_zeroed, memory_reallocate, memory_release},
    [PYTHON_DOMAIN_OBJECTS] = {NULL, objects_allocate, objects_allocate_zeroed, objects_reallocate, objects_release},
};

void python_objects_notice(const struct module *module)
{
    interpreter.get_allocator = (accessor *)symbols_find(module->link_map, "PyMem_GetAllocator");
    interpreter.set_allocator = (accessor *)symbols_find(module->link_map, "PyMem_SetAllocator");
    interpreter.name_allocator =
        (const char *(*)(void))symbols_find(module->link_map, "_PyMem_GetCurrentAllocatorName");
    interpreter.holds_gil = (int (*)(void))symbols_find(module->link_map, "PyGILState_Check");
    if (interpreter.get_allocator && interpreter.set_allocator && interpreter.holds_gil)
        interpreter.code = module_range(module);
}

/* Returns NULL while anyone has hooked the allocator. From 3.13 this takes a mutex, and a thread that has to wait for
 * that lets go of the GIL. So it must not be called inside the allocator once other threads may be running. */
static const char *find_allocator_name(void)
{
    return interpreter.name_allocator ? interpreter.name_allocator() : NULL;
}

/* An allocator with no name is taken to be the usual one. */
static struct arenas describe_arenas(const char *name)
{
    if (!name)
        name = python.layout.is_free_threaded ? "mimalloc" : "pymalloc";
    size_t padding = strchr(name, '_') ? PYTHON_DEBUG_HEADERS : 0; /* as in "pymalloc_debug" */
    if (strncmp(name, "mimalloc", strlen("mimalloc")) == 0)
        return (struct arenas){PTRDIFF_MAX, padding, true};
    if (strncmp(name, "pymalloc", strlen("pymalloc")) == 0)
        return (struct arenas){PYMALLOC_LARGEST - padding, padding, false};
    return (struct arenas){0};
}

/* Returns the heap's number, or 0. */
static uint8_t open_heap(void)
{
    HOLD_LOCK;
    state.heap = heaps_find("python", WIRE_KIND_POOL);
    if (state.heap && session.python == WIRE_PYTHON_SAMPLE)
        heaps_set_sampling(state.heap, object_sample_interval());
    return state.heap;
}

/* Code that hooked the allocator before us removes our hooks along with its own. The sign is that arenas fill up while
 * the countdown stands still. This is called for each new arena of pymalloc. */
static bool is_bypassed(void)
{
    enum { ARENAS_TO_BE_SURE = 3 };
    static _Atomic uint64_t latest_countdown;
    static _Atomic uint64_t repeats;
    static _Atomic uint32_t warned_generation;

    if (atomic_exchange(&latest_countdown, object_sample_countdown) != object_sample_countdown) {
        repeats = 0;
        return false;
    }
    if (++repeats < ARENAS_TO_BE_SURE)
        return false;
    reused_objects_stop();
    if (atomic_exchange(&warned_generation, session_generation()) != session_generation())
        record_problem(WIRE_PROBLEM_PYTHON_UNHOOKED, 0, 0, "");
    return true;
}

/* The calls that open arenas are mostly not recorded, and the first come before our hooks are in place. So an arena is
 * recognised by the code that maps it, and by its size and flags. */
uint8_t python_pool_of_mapping(uintptr_t caller, size_t size, int flags)
{
    enum { PLAIN = MAP_PRIVATE | MAP_ANONYMOUS };

    if (session.python != WIRE_PYTHON_SAMPLE || !range_contains(interpreter.code, caller) || size < PYMALLOC_ARENA ||
        (flags & PLAIN) != PLAIN)
        return 0;
    struct arenas arenas = interpreter.is_described ? state.arenas : describe_arenas(find_allocator_name());
    bool is_arena = arenas.is_mimalloc ? size >= MIMALLOC_SEGMENT && flags & MAP_NORESERVE
                                       : arenas.largest && size == PYMALLOC_ARENA && flags == PLAIN;
    if (!is_arena || (state.mode == MODE_SAMPLE && !arenas.is_mimalloc && is_bypassed()))
        return 0;
    return open_heap();
}

void python_objects_hook(void)
{
    bool samples = session.python == WIRE_PYTHON_SAMPLE;

    if (!interpreter.code.size || (!samples && session.python != WIRE_PYTHON_OBJECTS))
        return;
    const char *name = find_allocator_name();
    /* The hooks that an earlier session had to leave may have been taken away since. */
    if (name)
        memset(interpreter.is_installed, false, sizeof interpreter.is_installed);
    if (!interpreter.is_installed[PYTHON_DOMAIN_OBJECTS])
        state.arenas = describe_arenas(name);
    interpreter.is_described = true;
    if ((samples && !state.arenas.largest) || !open_heap())
        return;
    reused_objects_reset(state.heap, samples && !state.arenas.padding);
    state.finalizing = python.finalizing;
    state.mode = samples ? MODE_SAMPLE : MODE_EVERY_OBJECT;
    set_following(false);
    for (enum python_domain domain = PYTHON_DOMAIN_MEMORY; domain < PYTHON_DOMAINS; domain++) {
        struct python_allocator ours = hooks[domain];

        if (interpreter.is_installed[domain])
            continue;
        interpreter.get_allocator(domain, &state.originals[domain]);
        ours.context = state.originals[domain].context;
        interpreter.set_allocator(domain, &ours);
        interpreter.is_installed[domain] = true;
    }
}

void python_restarted(void)
{
    HOLD_LOCK;
    if (interpreter.is_described && find_allocator_name())
        python_objects_hook();
}

void python_objects_unhook(bool still_there)
{
    state.mode = MODE_FORWARD;
    set_following(false);
    reused_objects_stop();
    interpreter.code = (struct range){0};
    interpreter.is_described = false;
    for (enum python_domain domain = PYTHON_DOMAIN_MEMORY; domain < PYTHON_DOMAINS; domain++) {
        struct python_allocator current = {0};

        if (interpreter.is_installed[domain] && still_there)
            interpreter.get_allocator(domain, &current);
        bool is_in_front = current.allocate == hooks[domain].allocate;
        if (is_in_front)
            interpreter.set_allocator(domain, &state.originals[domain]);
        if (is_in_front || !still_there)
            interpreter.is_installed[domain] = false;
    }
    address_set_clear();
    if (state.heap)
        heaps_set_sampling(state.heap, 0);
}
