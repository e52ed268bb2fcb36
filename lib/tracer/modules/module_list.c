#include "tracer/modules/module_list.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/search.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"

enum { FIRST_CAPACITY = 256 };

struct range module_list_loader;
struct range module_list_libpthread;
const struct link_map *module_list_last_link_map;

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

static struct module *first_module(void)
{
    return lists[current_list]->items;
}

static struct module *end_of_modules(void)
{
    return first_module() + lists[current_list]->count;
}

/* Returns how many modules start at or below `address`. */
static size_t count_below(uintptr_t address)
{
    return BINARY_SEARCH(index, lists[current_list]->count, first_module()[index].description.start <= address);
}

const struct module *module_list_find(uintptr_t address)
{
    size_t below = count_below(address);

    return below && address < first_module()[below - 1].description.end ? &first_module()[below - 1] : NULL;
}

const struct module *module_list_find_link_map(const void *link_map)
{
    for (const struct module *module = first_module(); module < end_of_modules(); module++)
        if (module->link_map == link_map)
            return module;
    return NULL;
}

struct range module_list_range(uintptr_t address)
{
    HOLD_LOCK;
    const struct module *module = module_list_find(address);
    return module ? module_range(module) : (struct range){0};
}

static size_t list_size(size_t capacity)
{
    return sizeof(struct module_list) + capacity * sizeof(struct module);
}

/* Returns NULL if there is no memory. The spare list was the current one before the latest change, so it always has
 * room for one module fewer than there are now, and doubling it is enough. */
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

/* Inserts `added` at `index`, or with NULL removes the module there. */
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

bool module_list_add(const struct module *module)
{
    return change_list(count_below(module->description.start), module);
}

void module_list_remove(const struct module *module)
{
    change_list((size_t)(module - first_module()), NULL);
}

bool module_list_clear(void)
{
    bool had_modules = lists[current_list]->count;

    lists[current_list]->count = 0;
    return had_modules;
}

const char *module_list_path(const struct module *module)
{
    static char path[PATH_MAX];
    const char *name = module->link_map->l_name;

    if (module->description.flags & WIRE_MODULE_VDSO)
        return name;
    /* The program has no name in its link map. Without AT_BASE the loader was run as the program, so /proc names it. */
    long length = 0;
    if (!*name && getauxval(AT_BASE))
        length = system_call(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    if (length > 0)
        path[length] = '\0';
    else
        system_absolute_path(*name ? name : (const char *)getauxval(AT_EXECFN), path, sizeof path);
    return path;
}

void module_list_disconnect_api(void)
{
    for (const struct module *module = first_module(); module < end_of_modules(); module++)
        if (module->api_pointer && system_can_read((uintptr_t)module->api_pointer))
            __atomic_store_n(module->api_pointer, NULL, __ATOMIC_RELAXED);
}

void module_list_announce_again(void)
{
    /* A thread that did not survive the fork may hold the loader's list lock. Marking the whole list as read means that
     * the tracer does not ask for that lock until this process loads another module. */
    module_list_last_link_map = _r_debug.r_map;
    while (module_list_last_link_map->l_next)
        module_list_last_link_map = module_list_last_link_map->l_next;
    for (const struct module *module = first_module(); module < end_of_modules(); module++) {
        const char *path = module_list_path(module);

        record_note(WIRE_LOAD, &module->description, sizeof module->description, path, strlen(path));
    }
}
