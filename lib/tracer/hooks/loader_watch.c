#include "tracer/hooks/loader_watch.h"

#include <string.h>

#include "base/constants.h"
#include "tracer/hooks/event.h"
#include "tracer/hooks/public_api.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/patch/patches.h"
#include "tracer/python.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/lock.h"
#include "tracer/transport/transport.h"
#include "tracer/unwind/plain_libunwind.h"
#include "wire/futex.h"
#include "wire/parse.h"

enum { PATCH_WAIT_SLICE_MS = 100, PATCH_WAIT_SLICES = 20 };

struct scan {
    const struct call *call; /* the loader's call; NULL when the session is starting */
    const struct link_map *link_map;
    bool has_added;
};

static void identify_file(struct wire_module *description, const char *path)
{
    struct stat status;

    if ((description->flags & WIRE_MODULE_VDSO) || !system_stat(AT_FDCWD, path, &status))
        return;
    description->device = status.st_dev;
    description->inode = status.st_ino;
    description->size = (uint64_t)status.st_size;
    description->modified_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

/* Called with the lock held. */
static void add(struct module *module, const struct call *call)
{
    const char *path = module_list_path(module);
    size_t path_length = strlen(path);
    bool old = session.attached && !call;

    module->description.flags |= old ? WIRE_MODULE_OLD : 0;
    identify_file(&module->description, path);
    if (!module_list_add(module)) {
        record_problem(WIRE_PROBLEM_MODULE_LOST, errno, 0, path);
        return;
    }
    unwind_forget(module_range(module), false);
    if (wire_skip_prefix(basename(path), "libpthread.so"))
        module_list_libpthread = module_range(module);
    if (wire_skip_prefix(basename(path), PLAIN_LIBUNWIND_LIBRARY))
        plain_libunwind_code = module_range(module);
    if (module->api_pointer)
        __atomic_store_n(module->api_pointer, public_api_serve, __ATOMIC_RELAXED);
    python_notice(module);
    struct thread *opener = call ? thread_acquire(call) : NULL;
    struct wire_module description = module->description;
    description.flags |= (opener ? WIRE_MODULE_OPENED : 0) | (old ? 0 : WIRE_MODULE_WANTS_PATCHES);
    if (!opener) {
        record_note(WIRE_LOAD, &description, sizeof description, path, path_length);
        return;
    }
    record_write_note(opener, WIRE_LOAD, &description, sizeof description, path, path_length);
    thread_release(opener);
}

static void add_if_new(struct scan *scan, const struct dl_phdr_info *info, const struct link_map *link_map)
{
    const struct module *known = module_list_find((uintptr_t)link_map->l_ld);

    if (known && known->link_map == link_map)
        return;
    struct module module = module_headers_read(info, link_map);
    if (module.description.start >= module.description.end || module_list_find(module.description.start))
        return;
    add(&module, scan->call);
    if (!scan->has_added && scan->call)
        wiped_page->patching_threads++;
    scan->has_added = true;
}

/* The loader's lock is held here, which keeps its list of link maps unchanged and in step with `info`. The tracer's
 * lock always comes after that one, and is held from the first module to the last. */
static int visit_module(struct dl_phdr_info *info, size_t size UNUSED, void *context)
{
    struct scan *scan = context;

    if (!scan->link_map)
        lock_take();
    scan->link_map = scan->link_map ? scan->link_map->l_next : _r_debug.r_map;
    add_if_new(scan, info, scan->link_map);
    if (scan->link_map->l_next)
        return 0;
    module_list_last_link_map = scan->link_map;
    lock_release();
    return 1;
}

void loader_watch_start(void)
{
    /* Any module may have been unloaded unnoticed since an earlier session. */
    if (module_list_clear())
        unwind_forget((struct range){0, UINTPTR_MAX}, true);
    allocator_code_remove((struct range){0, UINTPTR_MAX});
    dl_iterate_phdr(visit_module, &(struct scan){0});
    module_list_loader = module_list_range(_r_debug.r_brk);
}

void loader_watch_ask_for_patches(void)
{
    uint32_t request = record_request(WIRE_SYNC_REQUEST);

    if (!request)
        return;
    if (transport_wait_for_reply(request))
        patches_apply(session.region->patches, request);
    else
        record_problem(WIRE_PROBLEM_NO_REPLY, 0, 0, "");
}

static void notice_free(const void *freed)
{
    const struct module *module = module_list_find_link_map(freed);

    if (freed == module_list_last_link_map)
        module_list_last_link_map = NULL;
    if (!module)
        return;
    record_number(WIRE_UNLOAD, module->description.start);
    unwind_forget(module_range(module), true);
    allocator_code_remove(module_range(module));
    patches_forget(module_range(module));
    python_forget(module_range(module), false);
    module_list_remove(module);
}

static void announce_new_modules(const struct call *call)
{
    struct scan scan = {.call = call};

    record_event(call, WIRE_STACK, NULL, 0, true);
    fork_gate_enter();
    dl_iterate_phdr(visit_module, &scan);
    fork_gate_leave();
    if (!scan.has_added)
        return;
    loader_watch_ask_for_patches();
    wiped_page->patching_threads--;
    wire_futex_wake(&wiped_page->patching_threads);
}

/* A thread other than the one that loads a module may be the first to find it, and then the loading thread has to wait
 * until the module is patched. Once the daemon has replied the wait is bounded, because this may be a signal handler on
 * the very thread that is patching. */
static void wait_for_patching_threads(void)
{
    for (int slice = 0; slice < PATCH_WAIT_SLICES; slice++) {
        uint32_t count = wiped_page->patching_threads;

        if (!count)
            return;
        transport_wait_for_latest_reply();
        wire_futex_wait(&wiped_page->patching_threads, count, PATCH_WAIT_SLICE_MS);
    }
}

void loader_watch_notice(const struct call *call, const void *freed)
{
    static uint32_t namespace_told; /* the last generation that was warned of namespaces; under the lock */
    KEEP_ERRNO;

    if (!forks_ensure_session())
        return;
    lock_take();
    if (freed)
        notice_free(freed);
    /* The last link map cannot be freed meanwhile, because its free would have to take the lock here first. */
    bool grown = !module_list_last_link_map || module_list_last_link_map->l_next;
    /* The loader sets version 2 once it has more than one namespace. */
    if (_r_debug.r_version > 1 && namespace_told != session_generation())
        record_problem(WIRE_PROBLEM_NAMESPACE, 0, 0, "");
    namespace_told = _r_debug.r_version > 1 ? session_generation() : 0;
    lock_release();
    if (freed)
        return;
    if (grown)
        announce_new_modules(call);
    wait_for_patching_threads();
}
