#include "snapshot/native/native_types.h"

#include "base/constants.h"
#include "base/interner.h"
#include "base/text.h"
#include "snapshot/native/cxx_names.h"

enum { LONGEST_MANGLED_NAME = 4096, LARGEST_EXACT_SIZE = KIB };

/* What lies around the address that an object's first word holds, by the Itanium C++ ABI. */
struct vtable {
    uint64_t offset_to_top; /* 0 unless the object is a base in the middle of another */
    uint64_t type_info;     /* 0 with -fno-rtti */
    uint64_t first_function;
};

struct type_info {
    uint64_t vtable;
    uint64_t name;
};

struct type_namer {
    struct heap_map *map;
    struct memory_source *source;
    struct map classes;       /* from an address in a module to one more than its type, which is 0 if it is no vtable */
    struct map size_classes;  /* from an origin and a size to a type */
    struct map read_modules;  /* those whose symbols for vtables have been read */
    struct map named_vtables; /* from the address of such a symbol to an id in `mangled_names` */
    struct interner mangled_names;
};

static const struct source_region *module_region(const struct memory_source *source, uint64_t address)
{
    const struct source_region *region = memory_source_region(source, address);

    return region && region->kind == REGION_MODULE ? region : NULL;
}

static bool read_vtable(struct vtable *vtable, struct memory_source *source, uint64_t address)
{
    return address % WORD == 0 && module_region(source, address) &&
           memory_source_read(source, address - offsetof(struct vtable, first_function), vtable, sizeof *vtable) &&
           !vtable->offset_to_top;
}

static bool read_type_info(struct type_info *info, struct memory_source *source, uint64_t address, char *name,
                           size_t size)
{
    return address % WORD == 0 && module_region(source, address) &&
           memory_source_read(source, address, info, sizeof *info) && module_region(source, info->name) &&
           memory_source_text(source, info->name, name, size);
}

/* A class's type_info is itself an object, of one of the runtime's classes such as __si_class_type_info. A runtime may
 * be built with no type information of its own. */
static bool is_of_class(const struct type_info *info, struct memory_source *source)
{
    char name[sizeof "N10__cxxabiv121__vmi_class_type_infoE"];
    struct type_info runtime_info;
    struct vtable vtable;

    if (!read_vtable(&vtable, source, info->vtable))
        return false;
    return !vtable.type_info || (read_type_info(&runtime_info, source, vtable.type_info, name, sizeof name) &&
                                 text_starts_with(name, "N10__cxxabiv1") && strstr(name, "class_type_info"));
}

static char *name_by_type_info(struct memory_source *source, uint64_t address)
{
    char mangled[LONGEST_MANGLED_NAME];
    struct type_info info;

    if (!read_type_info(&info, source, address, mangled, sizeof mangled) || !is_of_class(&info, source))
        return NULL;
    /* GCC puts a star before the name of a class that is private to one file. */
    return cxx_name_of_class(mangled + (mangled[0] == '*'));
}

static void note_symbol(const struct code_symbol *symbol, void *context)
{
    static const char prefix[] = "_ZTV";
    struct type_namer *namer = context;

    if (!symbol->is_function && text_starts_with(symbol->name, prefix))
        map_put(&namer->named_vtables, symbol->address,
                interner_add_text(&namer->mangled_names, symbol->name + strlen(prefix)));
}

/* Reading a module's symbols is slow, so it waits until something looks like a vtable with no type information. */
static char *name_by_symbol(struct type_namer *namer, uint64_t address, const struct vtable *vtable)
{
    const struct source_region *code = module_region(namer->source, vtable->first_function);
    uint32_t module = module_region(namer->source, address)->module;

    if (!code || !(code->protection & PROT_EXEC))
        return NULL;
    if (!map_get(&namer->read_modules, module)) {
        map_put(&namer->read_modules, module, 1);
        memory_source_visit_symbols(namer->source, module, note_symbol, namer);
    }
    uint32_t id = map_get(&namer->named_vtables, address - offsetof(struct vtable, first_function));
    return id ? cxx_name_of_class(interner_text(&namer->mangled_names, id)) : NULL;
}

static uint32_t add_class(struct type_namer *namer, uint64_t address)
{
    struct vtable vtable;

    if (!read_vtable(&vtable, namer->source, address))
        return 0;
    AUTO_FREE char *name =
        vtable.type_info ? name_by_type_info(namer->source, vtable.type_info) : name_by_symbol(namer, address, &vtable);
    return name ? heap_map_add_type(namer->map, TYPE_CLASS, name, NULL, address) : 0;
}

static uint32_t find_class(struct type_namer *namer, uint64_t first_word)
{
    if (first_word % WORD || first_word < namer->source->page_size)
        return 0;
    uint32_t known = map_get(&namer->classes, first_word);
    if (known)
        return known - 1;
    if (!module_region(namer->source, first_word))
        return 0;
    uint32_t type = add_class(namer, first_word);
    map_put(&namer->classes, first_word, type + 1);
    return type;
}

/* `size` is exact up to LARGEST_EXACT_SIZE, and above that it is the upper end of a range from half as much. */
static char *name_size_class(enum block_origin origin, uint64_t size)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    const char *allocator = origin == ORIGIN_MALLOC ? "malloc" : origin == ORIGIN_PYMALLOC ? "pymalloc" : "allocator";
    size_t unit = 0;

    if (origin == ORIGIN_GUESSED)
        return text_copy("mapped memory");
    if (size <= LARGEST_EXACT_SIZE)
        return text_format("%s %u B", allocator, (unsigned)size);
    for (size /= KIB; size > KIB; size /= KIB)
        unit++;
    return text_format("%s %u-%u %s", allocator, (unsigned)size / 2, (unsigned)size, units[unit]);
}

/* A block is a little larger than was asked for, so one of 1 MiB counts in the range that begins there. */
static uint32_t find_size_class(struct type_namer *namer, enum block_origin origin, uint64_t size)
{
    enum { ORIGIN_SHIFT = 56, WORD_BITS = 64 };

    if (origin == ORIGIN_GUESSED)
        size = 0;
    else if (size > LARGEST_EXACT_SIZE)
        size = UINT64_C(1) << (WORD_BITS - __builtin_clzll(size));
    uint64_t key = (uint64_t)origin << ORIGIN_SHIFT | size;
    uint32_t type = map_get(&namer->size_classes, key);
    if (type)
        return type;
    AUTO_FREE char *name = name_size_class(origin, size);
    type = heap_map_add_type(namer->map, TYPE_SIZE_CLASS, name, NULL, 0);
    if (type)
        map_put(&namer->size_classes, key, type);
    return type;
}

void native_types_identify(struct heap_map *map, struct memory_source *source)
{
    struct type_namer namer = {.map = map, .source = source};

    for (size_t number = 1; number < map->blocks.count; number++) {
        struct heap_block *block = &map->blocks.items[number];

        if (block->type || block->origin == ORIGIN_GLOBAL)
            continue;
        if (!block->is_data && !block->is_free && !block->is_object)
            block->type = find_class(&namer, memory_source_word(source, heap_block_address(block)));
        if (!block->type)
            block->type = find_size_class(&namer, block->origin, heap_map_size(map, block));
    }
    map_deinit(&namer.classes);
    map_deinit(&namer.size_classes);
    map_deinit(&namer.read_modules);
    map_deinit(&namer.named_vtables);
    interner_deinit(&namer.mangled_names);
}
