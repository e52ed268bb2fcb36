#include "tracer/modules.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "tracer/allocator_code.h"
#include "tracer/interface.h"
#include "tracer/lock.h"
#include "tracer/patches.h"
#include "tracer/python.h"
#include "tracer/record.h"
#include "tracer/transport.h"
#include "wire/futex.h"

enum { FIRST_CAPACITY = 256, ASKER_SLICE_MS = 100, ASKER_PATIENCE_SLICES = 20 };

struct range modules_loader;
struct range modules_libpthread;

/* All under the lock. The modules are sorted by address. */
static struct module *modules;
static size_t module_count;
static size_t module_capacity;
static const struct link_map *last_link_map; /* the end of the loader's list at the last scan; NULL if it is gone */
static uint32_t namespace_told;              /* the generation that was */
static char path[PATH_MAX];

/* How many threads are between finding a module and patching it. Another thread than the one that loads it may be the
 * first to find it, and then the loading one has to wait too. */
static _Atomic uint32_t askers;

struct scan {
    const struct call *call; /* NULL at the start */
    const struct link_map *link_map;
    size_t added;
};

static struct range range_of(const struct module *module)
{
    return (struct range){module->description.start, module->description.end - module->description.start};
}

/* How many modules start at or below `address`. */
static size_t count_below(uintptr_t address)
{
    size_t low = 0;

    for (size_t high = module_count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (modules[middle].description.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct module *modules_find(uintptr_t address)
{
    size_t below = count_below(address);

    return below && address < modules[below - 1].description.end ? &modules[below - 1] : NULL;
}

struct range modules_range(uintptr_t address)
{
    lock_take();
    const struct module *module = modules_find(address);
    struct range range = module ? range_of(module) : (struct range){0};
    lock_release();
    return range;
}

static bool insert(const struct module *module)
{
    if (module_count == module_capacity) {
        size_t capacity = module_capacity ? module_capacity * 2 : FIRST_CAPACITY;
        struct module *grown = system_map(capacity * sizeof *grown);

        if (!grown)
            return false;
        if (modules) {
            memcpy(grown, modules, module_count * sizeof *grown);
            system_unmap(modules, module_capacity * sizeof *grown);
        }
        modules = grown;
        module_capacity = capacity;
    }
    size_t index = count_below(module->description.start);
    memmove(modules + index + 1, modules + index, (module_count++ - index) * sizeof *modules);
    modules[index] = *module;
    return true;
}

/* Fills `path`, and returns its length. */
static size_t find_path(const struct module *module)
{
    const char *name = module->link_map->l_name;

    if (module->description.flags & WIRE_MODULE_VDSO)
        return (size_t)(stpcpy(path, name) - path);
    if (*name)
        return system_absolute_path(name, path, sizeof path);
    /* With no AT_BASE, the loader was run as the program, and /proc names the loader. */
    long length =
        getauxval(AT_BASE) ? system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1) : -1;
    if (length <= 0)
        return system_absolute_path((const char *)getauxval(AT_EXECFN), path, sizeof path);
    path[length] = '\0';
    return (size_t)length;
}

static void identify_file(struct wire_module *description)
{
    struct stat status;

    if ((description->flags & WIRE_MODULE_VDSO) || !system_stat(AT_FDCWD, path, &status))
        return;
    description->device = status.st_dev;
    description->inode = status.st_ino;
    description->size = (uint64_t)status.st_size;
    description->modified_ns = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
}

/* Called with the lock held. */
static void add(struct module *module, const struct call *call)
{
    size_t path_length = find_path(module);
    bool old = session.attached && !call;

    module->description.flags |= old ? WIRE_MODULE_OLD : 0;
    identify_file(&module->description);
    if (!insert(module)) {
        record_problem(WIRE_PROBLEM_MODULE_LOST, errno, 0, path);
        return;
    }
    unwind_forget(range_of(module), false);
    if (strncmp(basename(path), "libpthread.so", strlen("libpthread.so")) == 0)
        modules_libpthread = range_of(module);
    if (module->interface)
        interface_connect(module->interface, true);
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
    const struct module *known = modules_find((uintptr_t)link_map->l_ld);

    if (known && known->link_map == link_map)
        return;
    struct module module = module_describe(info, link_map);
    if (module.description.start >= module.description.end || modules_find(module.description.start))
        return;
    add(&module, scan->call);
    if (!scan->added++ && scan->call)
        askers++;
}

/* The loader's own lock is held here, which keeps its list still and in step with `info`. That lock always comes
 * before ours, which is held from the first module to the last. */
static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    struct scan *scan = context;

    (void)size;
    if (!scan->link_map)
        lock_take();
    scan->link_map = scan->link_map ? scan->link_map->l_next : _r_debug.r_map;
    add_if_new(scan, info, scan->link_map);
    if (scan->link_map->l_next)
        return 0;
    last_link_map = scan->link_map;
    lock_release();
    return 1;
}

void modules_start(void)
{
    /* Nothing was followed between two sessions. */
    if (module_count)
        unwind_forget((struct range){0, UINTPTR_MAX}, true);
    allocator_code_remove((struct range){0, UINTPTR_MAX});
    module_count = 0;
    dl_iterate_phdr(visit_module, &(struct scan){0});
    modules_loader = modules_range(_r_debug.r_brk);
}

void modules_close_interfaces(void)
{
    for (const struct module *module = modules; module < modules + module_count; module++)
        if (module->interface && system_can_read((uintptr_t)module->interface))
            interface_connect(module->interface, false);
}

void modules_announce_again(void)
{
    askers = 0;
    for (const struct module *module = modules; module < modules + module_count; module++)
        record_note(WIRE_LOAD, &module->description, sizeof module->description, path, find_path(module));
}

static void notice_free(const void *freed)
{
    if (freed == last_link_map)
        last_link_map = NULL;
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (module->link_map != freed)
            continue;
        record_note(WIRE_UNLOAD, &module->description.start, sizeof module->description.start, NULL, 0);
        unwind_forget(range_of(module), true);
        allocator_code_remove(range_of(module));
        patches_forget(range_of(module));
        python_forget(range_of(module), false);
        memmove(module, module + 1, (size_t)(modules + --module_count - module) * sizeof *module);
        return;
    }
}

static void announce_new_modules(const struct call *call)
{
    struct scan scan = {.call = call};

    record_event(call, WIRE_STACK, NULL, 0, true);
    dl_iterate_phdr(visit_module, &scan);
    if (!scan.added)
        return;
    record_ask_for_patches();
    askers--;
    wire_futex_wake(&askers);
}

/* Once the daemon has answered, the wait is bounded, since this may be a signal handler on the very thread that asks.
 */
static void wait_for_askers(void)
{
    uint32_t count = 0;

    for (int slice = 0; slice < ASKER_PATIENCE_SLICES && (count = askers); slice++) {
        transport_wait_for_latest_answer();
        wire_futex_wait(&askers, count, ASKER_SLICE_MS);
    }
}

void modules_notice(const struct call *call, const void *freed)
{
    KEEP_ERRNO;

    if (!session_ensure())
        return;
    lock_take();
    if (freed)
        notice_free(freed);
    /* That link map cannot be freed under us: its free would come through here first. */
    bool grown = !last_link_map || last_link_map->l_next;
    /* The loader says version 2 once it has more than one namespace. */
    if (_r_debug.r_version > 1 && namespace_told != session_generation())
        record_problem(WIRE_PROBLEM_NAMESPACE, 0, 0, "");
    namespace_told = _r_debug.r_version > 1 ? session_generation() : 0;
    lock_release();
    if (freed)
        return;
    if (grown)
        announce_new_modules(call);
    wait_for_askers();
}
