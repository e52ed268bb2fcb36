#include "tracer/modules/module_list.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "tracer/hooks/public_api.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/patch/patches.h"
#include "tracer/python.h"
#include "tracer/record/record.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/lock.h"
#include "tracer/transport/transport.h"
#include "wire/futex.h"

enum { FIRST_CAPACITY = 256, ASKER_SLICE_MS = 100, ASKER_TIMEOUT_SLICES = 20 };

struct range module_list_loader;
struct range module_list_libpthread;

/* Sorted by address. */
struct module_list {
    size_t capacity;
    size_t count;
    struct module items[];
};

/* All under the lock. A change is made in the spare list, which then takes the other's place, so that a forked child
 * never finds one half made. */
static struct module_list no_modules;
static struct module_list *lists[2] = {&no_modules, &no_modules};
static size_t current_list;
static const struct link_map *last_link_map; /* the end of the loader's list at the last scan; NULL if it is gone */
static uint32_t namespace_told;              /* the generation that was */
static char path[PATH_MAX];

struct scan {
    const struct call *call; /* NULL at the start */
    const struct link_map *link_map;
    size_t added;
};

static struct module *first_module(void)
{
    return lists[current_list]->items;
}

static struct module *end_of_modules(void)
{
    return first_module() + lists[current_list]->count;
}

static struct range range_of(const struct module *module)
{
    return (struct range){module->description.start, module->description.end - module->description.start};
}

/* How many modules start at or below `address`. */
static size_t count_below(uintptr_t address)
{
    size_t low = 0;

    for (size_t high = lists[current_list]->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (first_module()[middle].description.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct module *module_list_find(uintptr_t address)
{
    size_t below = count_below(address);

    return below && address < first_module()[below - 1].description.end ? &first_module()[below - 1] : NULL;
}

struct range module_list_range(uintptr_t address)
{
    lock_take();
    const struct module *module = module_list_find(address);
    struct range range = module ? range_of(module) : (struct range){0};
    lock_release();
    return range;
}

static size_t list_size(size_t capacity)
{
    return sizeof(struct module_list) + capacity * sizeof(struct module);
}

/* Returns NULL if there is no memory. The spare list was the current one before the latest change, so it always has
 * room for one module less than there are. */
static struct module_list *prepare_spare_list(size_t count)
{
    struct module_list *old = lists[!current_list];

    if (count <= old->capacity)
        return old;
    size_t capacity = old->capacity ? old->capacity * 2 : FIRST_CAPACITY;
    struct module_list *grown = system_map(list_size(capacity));
    if (!grown)
        return NULL;
    grown->capacity = capacity;
    lock_order_stores();
    lists[!current_list] = grown;
    if (old != &no_modules)
        system_unmap(old, list_size(old->capacity));
    return grown;
}

/* Puts `added` at `index`, or with NULL takes away the module there. */
static bool change_list(size_t index, const struct module *added)
{
    const struct module_list *old = lists[current_list];
    size_t count = added ? old->count + 1 : old->count - 1;
    size_t later = added ? old->count - index : count - index;
    struct module_list *list = prepare_spare_list(count);

    if (!list)
        return false;
    list->count = count;
    memcpy(list->items, old->items, index * sizeof *added);
    if (added)
        list->items[index] = *added;
    memcpy(list->items + count - later, old->items + old->count - later, later * sizeof *added);
    lock_order_stores();
    current_list = !current_list;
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
    if (!change_list(count_below(module->description.start), module)) {
        record_problem(WIRE_PROBLEM_MODULE_LOST, errno, 0, path);
        return;
    }
    unwind_forget(range_of(module), false);
    if (strncmp(basename(path), "libpthread.so", strlen("libpthread.so")) == 0)
        module_list_libpthread = range_of(module);
    if (module->interface)
        public_api_connect(module->interface, true);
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
    if (!scan->added++ && scan->call)
        wiped_page->patch_askers++;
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
    if (lists[current_list]->count)
        unwind_forget((struct range){0, UINTPTR_MAX}, true);
    allocator_code_remove((struct range){0, UINTPTR_MAX});
    lists[current_list]->count = 0;
    dl_iterate_phdr(visit_module, &(struct scan){0});
    module_list_loader = module_list_range(_r_debug.r_brk);
}

void module_list_close_interfaces(void)
{
    for (const struct module *module = first_module(); module < end_of_modules(); module++)
        if (module->interface && system_can_read((uintptr_t)module->interface))
            public_api_connect(module->interface, false);
}

void module_list_announce_again(void)
{
    /* A thread that is gone may hold the loader's list lock, so that is not asked for until this process loads more. */
    for (last_link_map = _r_debug.r_map; last_link_map->l_next;)
        last_link_map = last_link_map->l_next;
    for (const struct module *module = first_module(); module < end_of_modules(); module++)
        record_note(WIRE_LOAD, &module->description, sizeof module->description, path, find_path(module));
}

static void notice_free(const void *freed)
{
    if (freed == last_link_map)
        last_link_map = NULL;
    for (struct module *module = first_module(); module < end_of_modules(); module++) {
        if (module->link_map != freed)
            continue;
        record_note(WIRE_UNLOAD, &module->description.start, sizeof module->description.start, NULL, 0);
        unwind_forget(range_of(module), true);
        allocator_code_remove(range_of(module));
        patches_forget(range_of(module));
        python_forget(range_of(module), false);
        change_list((size_t)(module - first_module()), NULL);
        return;
    }
}

static void announce_new_modules(const struct call *call)
{
    struct scan scan = {.call = call};

    record_event(call, WIRE_STACK, NULL, 0, true);
    fork_gate_enter();
    dl_iterate_phdr(visit_module, &scan);
    fork_gate_leave();
    if (!scan.added)
        return;
    record_ask_for_patches();
    wiped_page->patch_askers--;
    wire_futex_wake(&wiped_page->patch_askers);
}

/* `patch_askers` counts the threads that are between finding a module and patching it. Another thread than the one that
 * loads it may be the first to find it, and then the loading one has to wait too. Once the daemon has replied, the
 * wait is bounded, since this may be a signal handler on the very thread that asks. */
static void wait_for_askers(void)
{
    uint32_t count = 0;

    for (int slice = 0; slice < ASKER_TIMEOUT_SLICES && (count = wiped_page->patch_askers); slice++) {
        transport_wait_for_latest_reply();
        wire_futex_wait(&wiped_page->patch_askers, count, ASKER_SLICE_MS);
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
