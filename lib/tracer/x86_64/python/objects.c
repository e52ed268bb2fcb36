#include "tracer/x86_64/python/objects.h"

#include "tracer/heaps.h"
#include "tracer/hook.h"
#include "tracer/symbols.h"

/* PyMemAllocatorEx */
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

enum domain { DOMAIN_MEMORY = 1, DOMAIN_OBJECTS, DOMAINS };

typedef void accessor(enum domain domain, struct allocator *allocator);

static accessor *get_allocator;
static accessor *set_allocator;
static struct allocator originals[DOMAINS];
static bool is_installed[DOMAINS];
static uint8_t heap;

/* If tracemalloc has put itself in front of ours, ours stay after a detach, and the next attach may not want them. */
ALWAYS_INLINE bool begin(struct call *call)
{
    return session.python == WIRE_PYTHON_OBJECTS && hook_begin(call, NULL);
}

/* The context stays the original's, so a thread may see any mix of old and new fields while they are being set. */
#define DEFINE_HOOKS(name, domain)                                                 \
    static void *name##_allocate(void *context, size_t size)                       \
    {                                                                              \
        struct call call = CALL_HERE(heap);                                        \
        bool recorded = begin(&call);                                              \
        void *block = originals[domain].allocate(context, size);                   \
        return recorded ? hook_allocated(&call, block, size) : block;              \
    }                                                                              \
    static void *name##_allocate_zeroed(void *context, size_t count, size_t size)  \
    {                                                                              \
        struct call call = CALL_HERE(heap);                                        \
        bool recorded = begin(&call);                                              \
        void *block = originals[domain].allocate_zeroed(context, count, size);     \
        return recorded ? hook_allocated(&call, block, count * size) : block;      \
    }                                                                              \
    static void *name##_reallocate(void *context, void *old_block, size_t size)    \
    {                                                                              \
        struct call call = CALL_HERE(heap);                                        \
        bool recorded = begin(&call);                                              \
        if (recorded && old_block)                                                 \
            hook_releasing(&call, old_block);                                      \
        void *block = originals[domain].reallocate(context, old_block, size);      \
        return recorded ? hook_reallocated(&call, old_block, block, size) : block; \
    }                                                                              \
    static void name##_release(void *context, void *block)                         \
    {                                                                              \
        struct call call = CALL_HERE(heap);                                        \
        bool recorded = block && begin(&call);                                     \
        if (recorded)                                                              \
            hook_freeing(&call, block);                                            \
        originals[domain].release(context, block);                                 \
        if (recorded)                                                              \
            hook_end(&call);                                                       \
    }

DEFINE_HOOKS(memory, DOMAIN_MEMORY)
DEFINE_HOOKS(objects, DOMAIN_OBJECTS)

static const struct allocator hooks[DOMAINS] = {
    [DOMAIN_MEMORY] = {NULL, memory_allocate, memory_allocate_zeroed, memory_reallocate, memory_release},
    [DOMAIN_OBJECTS] = {NULL, objects_allocate, objects_allocate_zeroed, objects_reallocate, objects_release},
};

void python_objects_hook(const struct link_map *interpreter)
{
    get_allocator = (accessor *)symbols_find(interpreter, "PyMem_GetAllocator");
    set_allocator = (accessor *)symbols_find(interpreter, "PyMem_SetAllocator");
    if (!get_allocator || !set_allocator || !(heap = heaps_find("python", WIRE_KIND_POOL)))
        return;
    for (enum domain domain = DOMAIN_MEMORY; domain < DOMAINS; domain++) {
        struct allocator ours = hooks[domain];

        if (is_installed[domain])
            continue;
        get_allocator(domain, &originals[domain]);
        ours.context = originals[domain].context;
        set_allocator(domain, &ours);
        is_installed[domain] = true;
    }
}

void python_objects_unhook(bool still_there)
{
    for (enum domain domain = DOMAIN_MEMORY; domain < DOMAINS; domain++) {
        struct allocator current = {0};

        if (is_installed[domain] && still_there)
            get_allocator(domain, &current);
        if (current.allocate == hooks[domain].allocate)
            set_allocator(domain, &originals[domain]);
        is_installed[domain] &= still_there && current.allocate != hooks[domain].allocate;
    }
}
