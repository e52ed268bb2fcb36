#include "tracer/hooks/bulk_free.h"

#include <string.h>

#include "tracer/hooks/event.h"
#include "wire/parse.h"

/* The first fields of mi_heap_area_t, which are the same in every version. An area is a run of blocks of one heap. */
struct mimalloc_area {
    void *blocks;
    size_t reserved;
};

typedef bool area_visitor(const void *heap, const struct mimalloc_area *area, void *block, size_t size, void *context);
typedef bool visit_blocks_function(void *heap, bool visit_blocks, area_visitor *visit, void *context);
typedef bool heap_visitor(void *heap, void *context);
typedef bool visit_heaps_function(void *subprocess, heap_visitor *visit, void *context);
typedef int name_to_mib_function(const char *name, size_t *mib, size_t *length);

enum { VISIT_BLOCKS, VISIT_HEAPS };
enum { NAME_TO_MIB };
enum { LONGEST_MIB = 3, MIB_ARENA_PLACE = 1 };

struct destruction {
    const struct call *call;
    visit_blocks_function *visit_blocks;
};

static bool record_area(const void *heap UNUSED, const struct mimalloc_area *area, void *block UNUSED,
                        size_t size UNUSED, void *context)
{
    const struct destruction *destruction = context;

    record_heap_event(destruction->call, WIRE_EVENT_RANGE_FREED, (uintptr_t)area->blocks, area->reserved);
    return true;
}

static bool record_heap(void *heap, void *context)
{
    const struct destruction *destruction = context;

    destruction->visit_blocks(heap, false, record_area, context);
    return true;
}

void bulk_free_mimalloc_heap(const struct call *call, const uintptr_t *helpers, void *heap)
{
    struct destruction destruction = {call, (visit_blocks_function *)helpers[VISIT_BLOCKS]};

    if (!destruction.visit_blocks)
        record_heap_event(call, WIRE_EVENT_UNFOLLOWED, 0, 0);
    else if (heap)
        record_heap(heap, &destruction);
}

void bulk_free_mimalloc_subprocess(const struct call *call, const uintptr_t *helpers, void *subprocess)
{
    struct destruction destruction = {call, (visit_blocks_function *)helpers[VISIT_BLOCKS]};
    visit_heaps_function *visit_heaps = (visit_heaps_function *)helpers[VISIT_HEAPS];

    if (!destruction.visit_blocks || !visit_heaps)
        record_heap_event(call, WIRE_EVENT_UNFOLLOWED, 0, 0);
    else if (subprocess)
        visit_heaps(subprocess, record_heap, &destruction);
}

static struct arena_control read_binding(const void *new_value, size_t new_size)
{
    if (!new_value || new_size != sizeof(unsigned))
        return (struct arena_control){CONTROL_OTHER, 0};
    return (struct arena_control){CONTROL_BIND_THREAD, *(const unsigned *)new_value};
}

struct arena_control bulk_free_read_name(const char *name, const void *new_value, size_t new_size)
{
    const char *rest = name ? wire_skip_prefix(name, "arena.") : NULL;
    uint64_t arena = rest ? wire_parse_digits(&rest, DECIMAL) : 0;
    bool discards = rest && (strcmp(rest, ".reset") == 0 || strcmp(rest, ".destroy") == 0);

    if (name && strcmp(name, "thread.arena") == 0)
        return read_binding(new_value, new_size);
    return (struct arena_control){discards ? CONTROL_DISCARD : CONTROL_OTHER, arena};
}

/* A MIB has a number for each part of a name. The numbers differ between versions, so jemalloc is asked for them. */
static bool mib_is(const uintptr_t *helpers, const size_t *mib, size_t length, const char *name)
{
    name_to_mib_function *name_to_mib = (name_to_mib_function *)helpers[NAME_TO_MIB];
    size_t named[LONGEST_MIB];
    size_t named_length = LONGEST_MIB;

    return name_to_mib(name, named, &named_length) == 0 && named_length == length && named[0] == mib[0] &&
           named[length - 1] == mib[length - 1];
}

struct arena_control bulk_free_read_mib(const uintptr_t *helpers, const size_t *mib, size_t length,
                                        const void *new_value, size_t new_size)
{
    if (!mib || length > LONGEST_MIB)
        return (struct arena_control){CONTROL_OTHER, 0};
    if (!helpers[NAME_TO_MIB])
        return (struct arena_control){CONTROL_UNREADABLE, 0};
    if (new_value)
        return read_binding(mib_is(helpers, mib, length, "thread.arena") ? new_value : NULL, new_size);
    if (length == LONGEST_MIB &&
        (mib_is(helpers, mib, length, "arena.0.reset") || mib_is(helpers, mib, length, "arena.0.destroy")))
        return (struct arena_control){CONTROL_DISCARD, mib[MIB_ARENA_PLACE]};
    return (struct arena_control){CONTROL_OTHER, 0};
}

void bulk_free_begin_control(const struct call *call, struct arena_control control)
{
    if (control.kind == CONTROL_DISCARD)
        record_heap_event(call, WIRE_EVENT_ARENA_RELEASE, control.arena, 0);
    else if (control.kind == CONTROL_UNREADABLE)
        record_heap_event(call, WIRE_EVENT_UNFOLLOWED, 0, 0);
}

void bulk_free_end_control(const struct call *call, struct arena_control control, bool succeeded)
{
    if (control.kind == CONTROL_DISCARD)
        record_heap_event(call, WIRE_EVENT_ARENA_RELEASED, control.arena, succeeded);
    else if (control.kind == CONTROL_BIND_THREAD && succeeded)
        record_heap_event(call, WIRE_EVENT_THREAD_ARENA, control.arena, 0);
}
