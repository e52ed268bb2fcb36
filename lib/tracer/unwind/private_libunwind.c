#include "tracer/unwind/private_libunwind.h"

#include <string.h>

#include "tracer/modules/module_list.h"
#include "tracer/system/libc.h"
#include "tracer/system/strings.h"
#include "tracer/system/symbols.h"
#include "tracer/unwind/frame_entry.h"
#include "tracer/unwind/private_library.h"
#include "wire/unwind_accessors.h"

#define FIND(library, name) ((__typeof__(&(name)))symbols_find(library, QUOTE_EXPANDED(name)))

static __typeof__(&unw_init_remote) init_remote;
static __typeof__(&unw_step) step;
static __typeof__(&unw_get_reg) get_register;
static __typeof__(&search_unwind_table) search_table;
static unw_addr_space_t address_space;

static unw_cursor_t cursor;
static struct walk_source *source;
static bool lacks_unwind_data;
static struct range stepped_module; /* the module of the frame that is being stepped */

static long do_nothing(void)
{
    return 0;
}

static long refuse(void)
{
    errno = ENOSYS;
    return -1;
}

/* libunwind allocates only its address space and a few small pools, and never frees them. */
static void *allocate_array(size_t count, size_t size)
{
    return system_map(count * size);
}

static void *map_pool(void *address UNUSED, size_t size)
{
    void *pool = system_map(size);

    return pool ? pool : MAP_FAILED;
}

/* Replacements for libunwind's imports. The tracer's lock already keeps out other threads and signals, and the library
 * must not open descriptors in the program. */
static const struct {
    const char *prefix;
    void *function;
} replacements[] = {
    {"pthread_", do_nothing}, {"sigprocmask", do_nothing}, {"sigfillset", do_nothing},
    {"free", do_nothing},     {"munmap", do_nothing},      {"close", do_nothing},
    {"malloc", system_map},   {"calloc", allocate_array},  {"mmap", map_pool},
    {"pipe", refuse},         {"lzma_", refuse},           {"uncompress", refuse},
    {"_U", refuse},           {"mincore", refuse},         {"msync", refuse},
    {"syscall", refuse},
};

static void *resolve_import(const char *name, bool weak)
{
    for (size_t index = 0; index < ARRAY_LENGTH(replacements); index++)
        if (strncmp(name, replacements[index].prefix, strlen(replacements[index].prefix)) == 0)
            return replacements[index].function;
    if (weak)
        return NULL;
    void *function = strings_find_function(name);
    if (!function)
        function = symbols_find_function(libc.link_map, name);
    return function ? function : (void *)refuse;
}

/* Any error but UNW_ENOINFO keeps libunwind from guessing. */
static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure, int need_rules,
                          void *argument)
{
    const struct module *module = module_list_find(address);
    const struct frame_index *index = frame_index_of(module);

    lacks_unwind_data = true;
    if (!index)
        return -UNW_EINVAL;
    stepped_module = module_range(module);
    unw_dyn_info_t table = {
        .start_ip = module->description.start,
        .end_ip = module->description.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = (unw_word_t)index, .table_data = (unw_word_t)index->table, .table_len = index->count},
    };
    if (search_table(space, address, &table, procedure, need_rules, argument) != 0)
        return -UNW_EINVAL;
    lacks_unwind_data = false;
    return 0;
}

static int access_memory(unw_addr_space_t space UNUSED, unw_word_t address, unw_word_t *value, int write,
                         void *argument UNUSED)
{
    if (write)
        return -UNW_EINVAL;
    if (LIKELY(range_contains(stepped_module, address) && address % sizeof *value == 0)) {
        *value = *(const unw_word_t *)address;
        return 0;
    }
    return source->read(source, address, value) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space UNUSED, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument UNUSED)
{
    if (write || number < 0 || number >= CPU_REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = source->registers[number];
    return 0;
}

bool private_libunwind_load(int descriptor)
{
    static unw_accessors_t accessors = UNWIND_ACCESSORS(find_procedure, access_memory, access_register);
    struct link_map library = {0};

    if (!private_library_load(&library, descriptor, resolve_import))
        return false;
    __typeof__(&unw_create_addr_space) create = FIND(&library, unw_create_addr_space);
    __typeof__(&unw_set_caching_policy) set_caching = FIND(&library, unw_set_caching_policy);
    init_remote = FIND(&library, unw_init_remote);
    step = FIND(&library, unw_step);
    get_register = FIND(&library, unw_get_reg);
    search_table = FIND(&library, search_unwind_table);
    errno = ELIBBAD;
    if (!create || !set_caching || !init_remote || !step || !get_register || !search_table)
        return false;
    address_space = create(&accessors, 0);
    if (!address_space)
        return false;
    /* libunwind's cache would outlive an unloaded module. */
    set_caching(address_space, UNW_CACHE_NONE);
    return true;
}

void private_libunwind_begin(struct walk_source *first)
{
    source = first;
    lacks_unwind_data = !address_space || init_remote(&cursor, address_space, NULL) != 0;
    stepped_module = (struct range){0};
}

enum step_result private_libunwind_step(void)
{
    int result = lacks_unwind_data ? -1 : step(&cursor);

    if (result < 0 || lacks_unwind_data)
        return STEP_FAILED;
    return result ? STEP_MOVED : STEP_END;
}

unw_word_t private_libunwind_register(int number)
{
    unw_word_t value = 0;

    return get_register(&cursor, number, &value) == 0 ? value : 0;
}
