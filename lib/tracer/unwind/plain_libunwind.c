#include "tracer/unwind/plain_libunwind.h"

#include <dlfcn.h>
#include <string.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/modules/real_functions.h"
#include "tracer/record/record.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/loader_lock.h"
#include "tracer/system/lock.h"
#include "tracer/system/signals.h"

/* libunwind's names are macros that add the architecture. */
#define SYMBOL_NAME(name) QUOTE_EXPANDED(name)

/* libc.h says why these are looked up. Before glibc 2.34 they are in libdl, which is loaded only if it is linked. */
#if __GLIBC_PREREQ(2, 34)
#define FROM_LIBDL(name) ((__typeof__(name) *)real_find(#name))
#else
#define FROM_LIBDL(name) (name)
#endif

enum { UNLOADED, LOADING, LOADED, MISSING };
enum { KNOWN_PAGES = 1 << 15 };

struct range plain_libunwind_code;

static _Atomic int state;
static int (*trace)(void **, int);
static int (*initialize)(unw_cursor_t *, unw_context_t *);
static int (*step)(unw_cursor_t *);
static int (*get_register)(unw_cursor_t *, int, unw_word_t *);
static void (*flush_cache)(unw_addr_space_t, unw_word_t, unw_word_t);
static unw_addr_space_t *address_space;

/* Nothing empties the cache of unw_backtrace, so it cannot be used once a module is loaded where another one was. */
static uintptr_t unloaded_start = UINTPTR_MAX;
static uintptr_t unloaded_end;
static _Atomic bool addresses_reused;
static _Atomic bool cache_is_stale;

static bool can_read(uintptr_t address)
{
    static _Atomic uintptr_t known[KNOWN_PAGES];
    uintptr_t page = address / SMALLEST_PAGE;

    if (!page || (known[page % KNOWN_PAGES] != page && !system_can_read(page * SMALLEST_PAGE)))
        return false;
    atomic_store_explicit(&known[page % KNOWN_PAGES], page, memory_order_relaxed);
    return true;
}

static int access_memory(unw_addr_space_t space UNUSED, unw_word_t address, unw_word_t *value, int write,
                         void *argument UNUSED)
{
    if (write || !can_read(address) || !can_read(address + sizeof *value - 1))
        return -UNW_EINVAL;
    memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

/* libunwind tests addresses by writing them to a pipe. That makes malloc a cancellation point, and damages the files
 * of a program that reuses the descriptors. The pipe is opened at its first call, with the two lowest numbers. */
static void do_without_pipe(unw_accessors_t *(*get_accessors)(unw_addr_space_t))
{
    int lowest[2] = {-1, -1};
    struct stat status;

    system_call(SYS_pipe2, lowest, O_CLOEXEC);
    system_close(lowest[0]);
    system_close(lowest[1]);
    get_accessors(*address_space)->access_mem = access_memory;
    for (size_t index = 0; index < ARRAY_LENGTH(lowest); index++)
        if (system_stat(lowest[index], "", &status) && S_ISFIFO(status.st_mode))
            system_close(lowest[index]);
}

static void load(uintptr_t caller)
{
    int expected = UNLOADED;

    if (!environ || range_contains(module_list_loader, caller) || _r_debug.r_state != RT_CONSISTENT ||
        !atomic_compare_exchange_strong(&state, &expected, LOADING))
        return;
    __typeof__(dlopen) *open_library = FROM_LIBDL(dlopen);
    __typeof__(dlsym) *find = FROM_LIBDL(dlsym);

    session.has_own_blocks = true;
    /* With global scope, its _Unwind_* functions would displace libgcc's. */
    void *library = open_library ? open_library(PLAIN_LIBUNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (library) {
        trace = find(library, "unw_backtrace");
        initialize = find(library, SYMBOL_NAME(unw_init_local));
        step = find(library, SYMBOL_NAME(unw_step));
        get_register = find(library, SYMBOL_NAME(unw_get_reg));
        flush_cache = find(library, SYMBOL_NAME(unw_flush_cache));
        address_space = find(library, SYMBOL_NAME(unw_local_addr_space));
    }
    void *get_accessors = address_space ? find(library, SYMBOL_NAME(unw_get_accessors)) : NULL;
    if (get_accessors)
        do_without_pipe(get_accessors);
    state = trace && initialize && step && get_register && flush_cache && address_space ? LOADED : MISSING;
    if (state == MISSING)
        record_problem(WIRE_PROBLEM_NO_UNWINDER, ENOENT, 0, "");
}

static NOINLINE size_t walk_by_steps(uint64_t *frames, size_t limit)
{
    /* On AArch64, getcontext writes more than libunwind's type holds. */
    union {
        ucontext_t system;
        unw_context_t library;
    } context;
    unw_cursor_t cursor;
    size_t count = 0;

    if (atomic_exchange(&cache_is_stale, false))
        flush_cache(*address_space, 0, 0);
    if (getcontext(&context.system) != 0 || initialize(&cursor, &context.library) != 0)
        return 0;
    do
        get_register(&cursor, UNW_REG_IP, &frames[count++]);
    while (count < limit && step(&cursor) > 0);
    return count;
}

/* unw_backtrace is preferred, because the cursor of walk_by_steps takes 2 KiB of a stack that may be small. */
static size_t walk(uint64_t *frames, size_t limit)
{
    return addresses_reused ? walk_by_steps(frames, limit) : (size_t)trace((void **)frames, (int)limit);
}

/* Adds one to each frame after a signal frame; see system_is_signal_return. On AArch64, libunwind 1.6's fast walk has
 * subtracted one from every return address (`are_shortened`), and its slow walk has not. */
static void make_return_addresses(uint64_t *frames, size_t count, bool are_shortened)
{
    for (size_t number = count; number > 0; number--) {
        uint64_t callee = number > 1 ? frames[number - 2] : 0;

        if (are_shortened ||
            (can_read(callee) && can_read(callee + SIGNAL_RETURN_SIZE - 1) && system_is_signal_return(callee)))
            frames[number - 1]++;
    }
}

/* Asks for no frame beyond those wanted: where there is no unwind data libunwind guesses, and can fault. */
static size_t walk_from_caller(const struct call *call, uint64_t *frames, size_t limit)
{
    for (size_t own = 1; own < PLAIN_LIBUNWIND_OWN_FRAMES && walk(frames, own + 1) == own + 1; own++) {
        if (frames[own] != call->caller && frames[own] != call->caller - 1)
            continue;
        size_t count = walk(frames, own + limit);
        if (count <= own)
            return 0;
        memmove(frames, frames + own, (count - own) * sizeof *frames);
        make_return_addresses(frames, count - own, frames[0] != call->caller);
        return count - own;
    }
    return 0;
}

/* libunwind has locks of its own, takes the loader's, and calls malloc. So a walk could wait for ever if the call is
 * made under the tracer's lock, from libunwind itself, or by an allocator that is mapping memory. */
static bool could_deadlock(const struct call *call)
{
    if (lock_is_held() || loader_lock_is_lost || call->backed_heap == WIRE_HEAP_MALLOC + 1 ||
        range_contains(plain_libunwind_code, call->caller))
        return true;
    bool is_inside_malloc = call->outer_frame && call->outer_heap == WIRE_HEAP_MALLOC;
    /* The mappings of an allocator that is not hooked cannot be told from others that its module makes. */
    bool may_be_inside_malloc =
        range_contains(allocator_code_bound, call->caller) && !allocator_code_contains(call->caller);
    return call->is_mapping && (is_inside_malloc || may_be_inside_malloc);
}

size_t plain_libunwind_capture(const struct call *call, uint64_t *frames, size_t limit)
{
    KEEP_ERRNO;
    size_t count = 0;

    if (could_deadlock(call))
        return 0;
    /* Signals are blocked because a handler's allocations would be taken for libunwind's, and go unrecorded. */
    uint64_t signals = signals_block_but_parking();
    fork_gate_enter();
    thread_locals.suppressed = true;
    if (state == UNLOADED)
        load(call->caller);
    if (state == LOADED && limit)
        count = walk_from_caller(call, frames, limit);
    thread_locals.suppressed = false;
    fork_gate_leave();
    signals_restore(signals);
    return count;
}

void plain_libunwind_forget(struct range range, bool unloaded)
{
    if (unloaded) {
        unloaded_start = MIN(unloaded_start, range.start);
        unloaded_end = MAX(unloaded_end, range.start + range.size);
    } else if (range.start < unloaded_end && range.start + range.size > unloaded_start) {
        addresses_reused = true;
        cache_is_stale = true;
    }
}
